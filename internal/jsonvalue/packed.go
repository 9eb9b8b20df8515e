package jsonvalue

import (
	"encoding/binary"
	"encoding/json/jsontext"
)

const rowOverheadBytes = 32 // a string header, spare capacity, and the allocator's rounding

// PackedList is a long list of flat records in about a fifth of the memory of Values.
//
// A row is a sequence of fields. Each starts with two varints: an index into templates, and the
// length of a suffix. An interned field is its template, and has no suffix. Any other field goes on
// with the length of the prefix that it shares with its column's template (the key and, for a
// path, the directory), and then the suffix.
type PackedList struct {
	rows      []string
	templates []*Value
}

// DecodePacked is Decode for an array of records. It calls onGrowth with the heap bytes after each
// record, and stops at its error.
func DecodePacked(in *jsontext.Decoder, schema *Schema, onGrowth func(size int) error) (list *PackedList, size int, err error) {
	d, list := newDecoder(in, schema), &PackedList{}
	templateIndex, firstLiteral := map[*Value]int{}, map[*column]*Value{}
	var row []byte
	appendField := func(c *column) error {
		template, err := d.readField(c)
		if template == nil && len(d.scratch) == 0 {
			return err
		}
		suffix, prefixLength := d.scratch, 0
		if template != nil {
			suffix = nil
		} else {
			if template = firstLiteral[c]; template == nil {
				template = d.newField(c)
				firstLiteral[c] = template
			}
			// At least one byte stays in the suffix, so that an empty one means the template itself.
			for prefixLength < min(len(template.source), len(suffix)-1) && template.source[prefixLength] == suffix[prefixLength] {
				prefixLength++
			}
			suffix = suffix[prefixLength:]
		}
		index, known := templateIndex[template]
		if !known {
			index, templateIndex[template] = len(list.templates), len(list.templates)
			list.templates = append(list.templates, template)
		}
		row = binary.AppendUvarint(binary.AppendUvarint(row, uint64(index)), uint64(len(suffix)))
		if len(suffix) > 0 {
			row = append(binary.AppendUvarint(row, uint64(prefixLength)), suffix...)
		}
		return nil
	}
	err = d.readContainer('[', func() error {
		row = row[:0]
		if err := d.readMembers(appendField); err != nil {
			return err
		}
		list.rows = append(list.rows, string(row))
		d.size += len(row) + rowOverheadBytes
		return onGrowth(d.size)
	})
	return list, d.size, err
}

// Len is the number of records.
func (l *PackedList) Len() int { return len(l.rows) }

// Record unpacks one record.
func (l *PackedList) Record(index int) *Value {
	fields := make([]*Value, 0, 16)
	for row := l.rows[index]; row != ""; {
		var field packedField
		field, row = l.cutField(row)
		fields = append(fields, field.unpack())
	}
	return NewObject("", fields)
}

// Field unpacks one field of a record, or returns nil.
func (l *PackedList) Field(index int, name string) *Value {
	for row := l.rows[index]; row != ""; {
		var field packedField
		if field, row = l.cutField(row); field.template.name == name {
			return field.unpack()
		}
	}
	return nil
}

type packedField struct {
	template     *Value
	prefixLength int
	suffix       string
}

func (l *PackedList) cutField(row string) (field packedField, rest string) {
	index, row := cutVarint(row)
	length, row := cutVarint(row)
	if length > 0 {
		field.prefixLength, row = cutVarint(row)
	}
	field.template, field.suffix = l.templates[index], row[:length]
	return field, row[length:]
}

func cutVarint(row string) (int, string) {
	if row[0] < 0x80 {
		return int(row[0]), row[1:]
	}
	number, length := binary.Uvarint([]byte(row[:min(len(row), binary.MaxVarintLen32)]))
	return int(number), row[length:]
}

func (f packedField) unpack() *Value {
	if f.suffix == "" {
		return f.template
	}
	return &Value{name: f.template.name, source: f.template.source[:f.prefixLength] + f.suffix, start: f.template.start}
}
