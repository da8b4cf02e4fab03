package submit

import (
	"reflect"
	"slices"
	"strings"

	"github.com/ebb/ebb/internal/spec/document"
	"github.com/ebb/ebb/job"
)

// BeyondMending is for a file that flags will be laid over, after which the result is parsed again. Of the problems that the
// file had as it was parsed, it returns those that must be reported now, or none if that second parse can be left to judge.
func BeyondMending[Spec any](file []byte, parsed Spec, problems job.FieldErrors, isOverridden func(field string) bool) job.FieldErrors {
	var written Spec
	doc := document.Decode(file, &written, nil)
	if doc.Unreadable {
		return problems
	}
	// A problem in a field that is overridden is none, and a missing field, which has no line, will be missed again.
	problems = slices.DeleteFunc(problems, func(p job.FieldError) bool { return isOverridden(p.Field) || p.Line == 0 })

	// A flag can also mend another field, as --image does args. But a value such as `max_cost: 0` does not reach the second parse.
	asWritten, asParsed := FieldsOf(written), FieldsOf(parsed)
	isLost := func(p job.FieldError) bool {
		wasMisread := slices.ContainsFunc(doc.Problems, func(misread document.Problem) bool { return misread.Field == p.Field })
		value := fieldOf(asWritten, p.Field)
		return wasMisread || value == nil || !reflect.DeepEqual(value, fieldOf(asParsed, p.Field))
	}
	if slices.ContainsFunc(problems, isLost) {
		return problems
	}
	return nil
}

// WithLines gives each problem that has no line that of its field in the file, unless a flag has overridden the field.
func WithLines[Spec any](file []byte, problems job.FieldErrors, isOverridden func(field string) bool) job.FieldErrors {
	doc := document.Decode(file, new(Spec), nil)
	for i, p := range problems {
		if p.Line == 0 && !isOverridden(p.Field) {
			problems[i].Line = doc.Line(p.Field)
		}
	}
	return problems
}

// fieldOf returns FIELD or BLOCK.FIELD.
func fieldOf(fields map[string]any, name string) any {
	parent, child, nested := strings.Cut(name, ".")
	if !nested {
		return fields[name]
	}
	inner, _ := fields[parent].(map[string]any)
	return inner[child]
}
