package api

import (
	"bytes"
	"encoding/json/jsontext"
	"encoding/json/v2"
)

const jsonWhitespace = " \t\r\n"

// decodeFlatList decodes a JSON array of datasets like json.Unmarshal, or reports false.
//
// TrueNAS's flat list has each dataset once as an element, in preorder, and once more under each
// ancestor. So the next element is usually the next descendant of the last decoded one, and comparing
// their text replaces decoding it. Any other element is decoded.
func decodeFlatList(body []byte) ([]Dataset, bool) {
	var (
		elements []*Dataset
		texts    [][]byte   // of the expected elements
		expected []*Dataset // the same length as texts
	)
	rest, hasElement := cutDelimiter(body, "[")
	if after, isEmpty := cutDelimiter(rest, "]"); hasElement && isEmpty {
		return []Dataset{}, len(after) == 0
	}
	for hasElement {
		if len(texts) == 0 || !bytes.HasPrefix(rest, texts[0]) {
			root := new(Dataset)
			var err error
			if texts, err = decodeTree(rest, root); err != nil {
				return nil, false
			}
			expected = appendPreorder(nil, root)
		}
		elements = append(elements, expected[0])
		rest, hasElement = cutDelimiter(rest[len(texts[0]):], ",")
		texts, expected = texts[1:], expected[1:]
	}
	if rest, isClosed := cutDelimiter(rest, "]"); !isClosed || len(rest) > 0 || elements == nil {
		return nil, false
	}
	datasets := make([]Dataset, len(elements))
	for i, element := range elements {
		datasets[i] = *element
	}
	return datasets, true
}

// decodeTree decodes the dataset at the start of input into root. It returns the JSON text of root
// and of each descendant, in preorder.
func decodeTree(input []byte, root *Dataset) (texts [][]byte, _ error) {
	type plainDataset Dataset // recordText does not apply to it
	recordText := json.UnmarshalFromFunc(func(decoder *jsontext.Decoder, dataset *Dataset) error {
		index, start := len(texts), decoder.InputOffset()
		texts = append(texts, nil)
		err := json.UnmarshalDecode(decoder, (*plainDataset)(dataset))
		texts[index] = bytes.TrimLeft(input[start:decoder.InputOffset()], ","+jsonWhitespace)
		return err
	})
	decoder := jsontext.NewDecoder(bytes.NewBuffer(input), allowInvalidUTF8)
	err := json.UnmarshalDecode(decoder, root, json.WithUnmarshalers(recordText))
	return texts, err
}

func appendPreorder(datasets []*Dataset, root *Dataset) []*Dataset {
	datasets = append(datasets, root)
	for i := range root.Children {
		datasets = appendPreorder(datasets, &root.Children[i])
	}
	return datasets
}

// cutDelimiter removes a leading delimiter and the whitespace around it.
func cutDelimiter(text []byte, delimiter string) (rest []byte, found bool) {
	rest, found = bytes.CutPrefix(bytes.TrimLeft(text, jsonWhitespace), []byte(delimiter))
	return bytes.TrimLeft(rest, jsonWhitespace), found
}
