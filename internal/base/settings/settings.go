// Package settings fills a struct from a YAML file, the environment and flags. The
// tags of a field declare its setting:
//
//	yaml  its name in the file
//	help  what it does, with the name of a flag's value in braces
//	flag  the name of its flag, from which that of its variable follows
//	path  "file" if a relative path in the file starts at the file's folder
package settings

import (
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/pflag"
)

// A Setting is one tagged field.
type Setting struct {
	// Key is its dotted name in the file. Flag is empty if it has none.
	Key, Flag, Help string
	// Value points to the field.
	Value any
	index []int
	path  bool
}

// Variable returns the name of the setting's environment variable.
func (s Setting) Variable() string {
	return "COUNTERFOIL_" + strings.ToUpper(strings.ReplaceAll(s.Flag, "-", "_"))
}

// List returns the settings of the struct that target points to. A field with no
// help is a section.
func List(target any) []Setting {
	value := reflect.ValueOf(target).Elem()
	known, ok := layouts.Load(value.Type())
	if !ok {
		known = layoutOf(value.Type())
		layouts.Store(value.Type(), known)
	}
	list := slices.Clone(known.([]Setting))
	for i := range list {
		list[i].Value = value.FieldByIndex(list[i].index).Addr().Interface()
	}
	return list
}

// layouts has the settings of each type without their values, since tags are slow to read.
var layouts sync.Map

func layoutOf(section reflect.Type) (list []Setting) {
	for field := range section.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("yaml"), ",")
		if help := field.Tag.Get("help"); help != "" {
			list = append(list, Setting{Key: name, Flag: field.Tag.Get("flag"), Help: help, index: field.Index, path: field.Tag.Get("path") != ""})
		} else if field.IsExported() && field.Type.Kind() == reflect.Struct {
			for _, inner := range layoutOf(field.Type) {
				inner.Key = strings.TrimPrefix(name+"."+inner.Key, ".")
				inner.index = slices.Concat(field.Index, inner.index)
				list = append(list, inner)
			}
		}
	}
	return list
}

// backquoted marks the name of a value as pflag does.
var backquoted = strings.NewReplacer("{", "`", "}", "`")

// Copy returns a setting with a field of its own, which starts with the same value.
func (s Setting) Copy() Setting {
	value := reflect.ValueOf(s.Value).Elem()
	field := reflect.New(value.Type())
	field.Elem().Set(value)
	s.Value = field.Interface()
	return s
}

// AddFlag adds a flag that sets the field, whose value is its default.
func (s Setting) AddFlag(flags *pflag.FlagSet, name string) {
	usage := backquoted.Replace(s.Help)
	switch field := s.Value.(type) {
	case *string:
		flags.StringVar(field, name, *field, usage)
	case *[]string:
		flags.StringArrayVar(field, name, *field, usage)
	case *bool:
		flags.BoolVar(field, name, *field, usage)
	case *int:
		flags.IntVar(field, name, *field, usage)
	case *time.Duration:
		flags.DurationVar(field, name, *field, usage)
	}
}

// Override sets fields from flags such as --name=value, and the others from their
// variables.
func Override(target any, args []string) error {
	list := slices.DeleteFunc(List(target), func(s Setting) bool { return s.Flag == "" })
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	for _, s := range list {
		s.AddFlag(flags, s.Flag)
	}
	if err := flags.Parse(args); err != nil {
		return err
	}
	for _, s := range list {
		values := []string{os.Getenv(s.Variable())}
		if flags.Changed(s.Flag) || values[0] == "" {
			continue
		}
		if _, isList := s.Value.(*[]string); isList {
			values = splitList(values[0])
		}
		for _, value := range values {
			if flags.Set(s.Flag, value) != nil {
				return fmt.Errorf("%s: %q is not %s", s.Variable(), value, expected(reflect.TypeOf(s.Value).Elem().String()))
			}
		}
	}
	return nil
}
