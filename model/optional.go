package model

import "encoding/json"

// Optional is a value that may be unknown. The zero Optional is unknown, and
// is null in JSON, so a reading that failed can never pass for a zero.
type Optional[T any] struct {
	value T
	known bool
}

// Known wraps a value that was really read.
func Known[T any](value T) Optional[T] { return Optional[T]{value: value, known: true} }

// Get returns the value and whether it is known.
func (o Optional[T]) Get() (T, bool) { return o.value, o.known }

// IsKnown reports whether there is a value.
func (o Optional[T]) IsKnown() bool { return o.known }

// Or returns the value, or fallback when it is unknown.
func (o Optional[T]) Or(fallback T) T {
	if o.known {
		return o.value
	}
	return fallback
}

// MarshalJSON writes the value, or null.
func (o Optional[T]) MarshalJSON() ([]byte, error) {
	if !o.known {
		return []byte("null"), nil
	}
	return json.Marshal(o.value)
}

// UnmarshalJSON reads a value, or null as unknown.
func (o *Optional[T]) UnmarshalJSON(data []byte) error {
	*o = Optional[T]{}
	if string(data) == "null" {
		return nil
	}
	if err := json.Unmarshal(data, &o.value); err != nil {
		return err
	}
	o.known = true
	return nil
}

func unlessEmpty(s string) Optional[string] { return Optional[string]{value: s, known: s != ""} }

func orEmptyList[T any](list []T) []T {
	if list == nil {
		return []T{}
	}
	return list
}
