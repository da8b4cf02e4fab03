package azrest

import (
	"cmp"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"

	"github.com/ebb/ebb/internal/compute"
)

// Failure is an error as Resource Manager writes it. AKS leaves out the wrapping.
type Failure struct {
	Code, Message string
	Details       []Failure
	Error         *Failure
}

// Refusal sorts a failure by its code and its words: the cause may be only in a
// detail, or inside the message.
func (f Failure) Refusal() *compute.Error {
	if f.Error != nil {
		return f.Error.Refusal()
	}
	refusal := &compute.Error{Kind: compute.Invalid, Code: f.Code, Message: f.Message}
	for _, d := range f.Details {
		refusal.Message += " [" + d.Refusal().Error() + "]"
	}
	switch text := refusal.Error(); {
	case Mentions(text, "quota", "LowPriorityCores"):
		refusal.Kind = compute.Quota
	case Mentions(text, "AllocationFailed", "Overconstrained", "SkuNotAvailable", "sufficient capacity"):
		refusal.Kind = compute.Capacity
	}
	return refusal
}

// lastingConflicts are the words of a 409 that no wait will end.
var lastingConflicts = []string{"deletion was issued", "MissingSubscriptionRegistration", "PropertyChangeNotAllowed", "is smaller than the size"}

// InDoubt is true of a status after which the request may have taken effect, so that it is no refusal.
func InDoubt(status int) bool {
	return status >= http.StatusInternalServerError || status == http.StatusRequestTimeout
}

// SaysGone reports whether a reply with that status and code shows a resource to be missing. With no
// code, or with SubscriptionNotFound, it says only that this caller cannot see the resource.
func SaysGone(status int, code string) bool {
	return status == http.StatusNotFound && !Is(code, "", "SubscriptionNotFound")
}

// errorOf reads a reply of Resource Manager's that is no success.
func errorOf(resp *http.Response) error {
	var f Failure
	// A gateway's reply may be anything; the status then has to do.
	body, _ := runtime.Payload(resp)
	_ = json.Unmarshal(body, &f)
	refusal := f.Refusal()
	gone := SaysGone(resp.StatusCode, refusal.Code)
	refusal.Code, refusal.Message = cmp.Or(refusal.Code, "HTTP"+strconv.Itoa(resp.StatusCode)), cmp.Or(refusal.Message, resp.Status)
	refusal.RetryAfter = RetryAfter(resp)
	switch status := resp.StatusCode; {
	case status == http.StatusTooManyRequests: // Compute gives it the code of its quota errors
		refusal.Kind = compute.Throttled
	case InDoubt(status):
		return errors.New(refusal.Error())
	case gone:
		return NotFound(refusal)
	case status == http.StatusPreconditionFailed:
		refusal.Kind, refusal.Code = compute.Busy, "PreconditionFailed"
	case status == http.StatusConflict && refusal.Kind == compute.Invalid && !Mentions(refusal.Error(), lastingConflicts...):
		refusal.Kind = compute.Busy
	}
	return refusal
}

// RetryAfter reads the header of that name.
func RetryAfter(resp *http.Response) time.Duration {
	seconds, _ := strconv.Atoi(resp.Header.Get("Retry-After")) // absent means 0
	return time.Duration(seconds) * time.Second
}

// Sorted turns an error of Microsoft's own clients into the one that a Plane would give for that reply.
func Sorted(err error) error {
	if failure, ok := errors.AsType[*azcore.ResponseError](err); ok && failure.RawResponse != nil {
		return errorOf(failure.RawResponse)
	}
	return err
}

// Is compares without case: Azure re-cases its enums and codes.
func Is(value string, names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(value, name) })
}

// Mentions looks for any of the words, without case.
func Mentions(text string, words ...string) bool {
	return slices.ContainsFunc(words, func(w string) bool { return strings.Contains(strings.ToLower(text), strings.ToLower(w)) })
}

// HasCode reports whether err is a refusal with one of the codes.
func HasCode(err error, codes ...string) bool {
	refusal := compute.Refusal(err)
	return refusal != nil && Is(refusal.Code, codes...)
}

type notFound struct{ refusal *compute.Error }

func (e notFound) Error() string { return e.refusal.Error() }
func (e notFound) Unwrap() error { return e.refusal }

// NotFound marks Azure's word that a resource, or what holds it, is not there.
func NotFound(refusal *compute.Error) error { return notFound{refusal} }

// Gone reports whether NotFound has marked err.
func Gone(err error) bool {
	_, is := errors.AsType[notFound](err)
	return is
}

// UnlessGone returns err, or nil if it says only that the resource is not there.
func UnlessGone(err error) error {
	if Gone(err) {
		return nil
	}
	return err
}
