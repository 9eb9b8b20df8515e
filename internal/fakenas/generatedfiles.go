package fakenas

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"path"
)

const (
	generatedNameFormat = "IMG_%07d.jpg"
	generatedFileSize   = 4812331

	// namePlaceholder is a name that no file can have. In JSON it is quotedPlaceholder.
	namePlaceholder   = "\x00"
	quotedPlaceholder = `\u0000`
)

// generatedEntries are the listing entries of File.GeneratedFileCount, which differ only in their names.
type generatedEntries struct {
	count    int
	template []byte // a compact list of one entry, named namePlaceholder
}

func (n *node) newGeneratedFile(name string, index int) *node {
	return &node{
		File: File{Path: path.Join(n.Path, name), Type: Regular, Size: generatedFileSize}, parent: n,
		metadata: metadata{id: n.id<<24 + index, btime: n.btime, mtime: n.btime, ctime: n.btime},
	}
}

func (n *node) lookUpGeneratedFile(name string) *node {
	var index int
	if _, err := fmt.Sscanf(name, generatedNameFormat, &index); err != nil ||
		index < 0 || index >= n.GeneratedFileCount || name != fmt.Sprintf(generatedNameFormat, index) {
		return nil
	}
	return n.newGeneratedFile(name, index)
}

// writeList writes list, which is in encoding e but not compressed, with the entries appended.
func (g *generatedEntries) writeList(w io.Writer, list []byte, e encoding) {
	template, listEnd := g.template, "]"
	if e != compact {
		template, listEnd = indent(template), "\n]"
	}
	parts := bytes.Split(template[1:len(template)-len(listEnd)], []byte(quotedPlaceholder))
	head := bytes.TrimRight(list[:len(list)-1], "\n")
	buffered := bufio.NewWriterSize(w, 64<<10)
	_, err := buffered.Write(head)
	var name []byte
	for i := 0; i < g.count && err == nil; i++ {
		if i > 0 || len(head) > 1 {
			_ = buffered.WriteByte(',') // a bufio.Writer's error is sticky
		}
		name = fmt.Appendf(name[:0], generatedNameFormat, i)
		for j, part := range parts {
			if j > 0 {
				_, _ = buffered.Write(name)
			}
			_, err = buffered.Write(part)
		}
	}
	_, _ = buffered.WriteString(listEnd)
	_ = buffered.Flush()
}
