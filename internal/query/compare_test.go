package query

import (
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
)

func TestFoldTextEqualsUnicodeCaseFolding(t *testing.T) {
	texts := []string{"", "Tank/Media 2026", "Straße", "ΣΊΣΥΦΟΣ", "ASCII then \u212a"}
	for character := range rune(utf8.RuneSelf) {
		texts = append(texts, string(character))
	}
	for _, text := range texts {
		assert.Equal(t, caseFolder.String(text), foldText(text), "%q", text)
	}
}
