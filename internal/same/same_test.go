package same

import (
	"reflect"
	"slices"
	"testing"
	"time"
	"unsafe"

	"gputop/model"
)

func sample() *model.Snapshot {
	return &model.Snapshot{
		Devices: make([]model.Device, 1), Processes: make([]model.Process, 1), Findings: make([]model.Finding, 1),
		Claims: make([]model.Claim, 1), Ended: make([]model.Claim, 1),
	}
}

func TestACopyAtAnotherTimeIsTheSame(t *testing.T) {
	a := sample()
	a.Devices[0].Name, a.Processes[0].Setting = "H100", &model.Setting{}
	b := *a
	b.Time, b.Devices, b.Processes = time.Now(), slices.Clone(a.Devices), slices.Clone(a.Processes)
	if !ButForTime(a, &b) {
		t.Error("it counts as changed")
	}
}

// A field that is added to a snapshot and not compared would freeze on the screen.
func TestEveryFieldIsCompared(t *testing.T) {
	changed := sample()
	var visit func(v reflect.Value, path string)
	visit = func(v reflect.Value, path string) {
		v = reflect.NewAt(v.Type(), unsafe.Pointer(v.UnsafeAddr())).Elem()
		switch {
		case path == ".Time":
		case v.Kind() == reflect.Struct:
			for i := range v.NumField() {
				visit(v.Field(i), path+"."+v.Type().Field(i).Name)
			}
		case v.Kind() == reflect.Slice && v.Len() > 0:
			visit(v.Index(0), path)
		default:
			v.Set(nonZero(v.Type()))
			if ButForTime(sample(), changed) {
				t.Errorf("a change in Snapshot%s goes unseen", path)
			}
			v.SetZero()
		}
	}
	visit(reflect.ValueOf(changed).Elem(), "")
}

func nonZero(t reflect.Type) reflect.Value {
	switch t.Kind() {
	case reflect.Bool:
		return reflect.ValueOf(true).Convert(t)
	case reflect.Slice:
		return reflect.MakeSlice(t, 1, 1)
	case reflect.Map:
		return reflect.MakeMap(t)
	case reflect.Pointer:
		return reflect.New(t.Elem())
	default:
		return reflect.ValueOf(1).Convert(t)
	}
}
