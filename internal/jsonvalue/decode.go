package jsonvalue

import (
	"bytes"
	"encoding/json/jsontext"
	"errors"
	"slices"
)

// Heap sizes, for the cache's byte limit.
const (
	valueBytes   = 64
	pointerBytes = 8
)

// maxSharedValues bounds the distinct values that are interned per field. Settings have few, and
// sizes and names have too many to be worth it.
const maxSharedValues = 256

// ErrUnexpectedKind means that valid JSON does not have the form of the schema.
var ErrUnexpectedKind = errors.New("the JSON value has an unexpected type")

// Decode reads one value from a stream and projects it onto schema. A record's fields, and the
// records nested in it, are indexed. size estimates the result's heap bytes.
func Decode(in *jsontext.Decoder, schema *Schema) (value *Value, size int, err error) {
	d := newDecoder(in, schema)
	switch schema.Container {
	case Array:
		value, err = d.readRecords("")
	case Object:
		value, err = d.readRecord()
	default:
		value, err = d.readScalar()
	}
	return value, d.size, err
}

type decoder struct {
	in      *jsontext.Decoder
	schema  *Schema            // of a record
	columns map[string]*column // by quoted key
	members []*Value           // a stack of the members of the records being read
	size    int

	scratch      []byte
	memberInput  bytes.Buffer
	memberParser jsontext.Decoder
}

// column is one field across all records.
type column struct {
	name   string
	key    string            // `"name":`
	schema *Schema           // nil if the field is not allowed
	shared map[string]*Value // by upstream text
	next   *column           // the column that followed in the previous record
}

func newDecoder(in *jsontext.Decoder, schema *Schema) *decoder {
	if schema.Container == Array {
		schema = schema.Items
	}
	return &decoder{in: in, schema: schema, columns: map[string]*column{}}
}

func (d *decoder) readScalar() (*Value, error) {
	text, err := d.in.ReadValue()
	if err != nil {
		return nil, err
	}
	if d.size = valueBytes + len(text); kindOf(text[0]) >= Array {
		return nil, ErrUnexpectedKind
	}
	return FromJSON("", string(text)), nil
}

// readContainer calls readPart for each part of an array or object, which opens with bracket.
func (d *decoder) readContainer(bracket jsontext.Kind, readPart func() error) error {
	token, err := d.in.ReadToken()
	if err == nil && token.Kind() != bracket {
		return ErrUnexpectedKind
	}
	for err == nil {
		if next := d.in.PeekKind(); next == ']' || next == '}' {
			_, err = d.in.ReadToken()
			break
		}
		err = readPart()
	}
	return err
}

// readMembers calls readMember for each allowed member of a record, and skips the others.
func (d *decoder) readMembers(readMember func(*column) error) error {
	previous := &column{}
	return d.readContainer('{', func() error {
		key, err := d.in.ReadValue()
		if err != nil {
			return err
		}
		if c := previous.next; c == nil || c.key[:len(c.key)-1] != string(key) {
			previous.next = d.findColumn(key)
		}
		if previous = previous.next; previous.schema == nil {
			return d.in.SkipValue()
		}
		return readMember(previous)
	})
}

func (d *decoder) findColumn(key jsontext.Value) *column {
	c := d.columns[string(key)]
	if c == nil {
		name := unquote(string(key))
		c = &column{name: name, key: string(appendKey(nil, name)), schema: d.schema.Member(name), shared: map[string]*Value{}}
		d.columns[string(key)] = c
	}
	return c
}

func (d *decoder) readRecords(name string) (*Value, error) {
	var records []*Value
	err := d.readContainer('[', func() error {
		record, err := d.readRecord()
		records = append(records, record)
		return err
	})
	d.size += valueBytes + pointerBytes*cap(records)
	return NewArray(name, records), err
}

func (d *decoder) readRecord() (*Value, error) {
	first := len(d.members)
	err := d.readMembers(func(c *column) (err error) {
		var member *Value
		if c.schema.Items == d.schema && d.in.PeekKind() == '[' {
			member, err = d.readRecords(c.name)
		} else if member, err = d.readField(c); member == nil && len(d.scratch) > 0 {
			member = d.newField(c)
		}
		if member != nil {
			d.members = append(d.members, member)
		}
		return err
	})
	members := slices.Clone(d.members[first:])
	d.members = d.members[:first]
	d.size += valueBytes + pointerBytes*cap(members)
	return NewObject("", members), err
}

// readField returns the field if it is interned. Otherwise scratch holds its key and projection,
// or is empty if the schema does not allow the field's kind.
func (d *decoder) readField(c *column) (*Value, error) {
	d.scratch = d.scratch[:0]
	text, err := d.in.ReadValue()
	if err != nil {
		return nil, err
	}
	if field, ok := c.shared[string(text)]; ok {
		return field, nil
	}
	switch kind := kindOf(text[0]); {
	case !c.schema.allowsKind(kind):
		return nil, nil
	case kind < Array:
		d.scratch = append(append(d.scratch, c.key...), text...)
	default:
		d.memberInput = *bytes.NewBuffer(text)
		d.memberParser.Reset(&d.memberInput, Lenient)
		d.scratch = c.schema.appendProjection(append(d.scratch, c.key...), &d.memberParser)
	}
	if len(c.shared) == maxSharedValues {
		return nil, nil
	}
	field := d.newField(c)
	c.shared[string(text)] = field
	return field, nil
}

func (d *decoder) newField(c *column) *Value {
	field := &Value{name: c.name, source: string(d.scratch), start: len(c.key)}
	d.size += field.Bytes()
	return field
}

// Bytes estimates the memory of a decoded field. The last term is the allocator's rounding.
func (v *Value) Bytes() int { return valueBytes + len(v.source) + pointerBytes }
