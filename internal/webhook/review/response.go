package review

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"unicode"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
)

// The values of the result label.
const (
	resultAllowed     = "allowed"
	resultPatched     = "patched"
	resultRefused     = "refused"
	resultError       = "error"
	resultWouldPatch  = "would-patch"
	resultWouldRefuse = "would-refuse"
)

func resultOf(resp admission.Response) string {
	switch {
	case !resp.Allowed && resp.Result.Code >= http.StatusInternalServerError:
		return resultError
	case !resp.Allowed:
		return resultRefused
	case len(resp.Patches) > 0:
		return resultPatched
	case resp.AuditAnnotations[resultWouldRefuse] != "":
		return resultWouldRefuse
	case resp.AuditAnnotations[resultWouldPatch] != "":
		return resultWouldPatch
	}
	return resultAllowed
}

// Decode reads the object or the old object of a request. Its error is a refusal for Fail.
func Decode[T any](raw runtime.RawExtension) (*T, error) {
	if len(raw.Raw) == 0 {
		return nil, Refusal(apierrors.NewBadRequest("the request lacks an object"))
	}
	into := new(T)
	if err := unmarshal(raw.Raw, into); err != nil {
		return nil, Refusal(apierrors.NewBadRequest("cannot read the object: " + err.Error()))
	}
	return into, nil
}

// unmarshal is the coming encoding/json/v2. Like Kubernetes it matches names by case, and it needs
// one pass where encoding/json needs two; decoding is the largest part of what a pod costs us.
func unmarshal[T any](text []byte, into *T) error {
	return jsonv2.Unmarshal(text, into, jsontext.AllowDuplicateNames(true))
}

// refusal is a verdict on the request. A bare StatusError is not: it may be the API server's
// answer to a call of our own, whose code would mislead the caller.
type refusal struct{ status *apierrors.StatusError }

func (r refusal) Error() string { return r.status.Error() }

// Refusal marks status as the answer that the caller should get.
func Refusal(status *apierrors.StatusError) error { return refusal{status} }

// Forbidden returns a refusal with HTTP status 403 and exactly the given message.
func Forbidden(format string, args ...any) error {
	return refusal{&apierrors.StatusError{ErrStatus: *admission.Denied(fmt.Sprintf(format, args...)).Result}}
}

// Fail turns an error into an answer: a refusal keeps its status, and anything else is a 500.
func Fail(err error) admission.Response {
	if r, ok := errors.AsType[refusal](err); ok {
		var resp admission.Response
		resp.Result = &r.status.ErrStatus
		return resp
	}
	return admission.Errored(http.StatusInternalServerError, err)
}

// Allow admits the request unchanged.
func Allow() admission.Response { return admission.Allowed("") }

// Warn adds a warning for the caller. The API server drops a warning that holds a control
// character, so those become spaces.
func Warn(resp *admission.Response, format string, args ...any) {
	text := strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, fmt.Sprintf(format, args...))
	resp.Warnings = append(resp.Warnings, "vestige: "+text)
}

// Audit adds an annotation to the request's audit event, where it is prefixed with the webhook's name.
func Audit(resp *admission.Response, key, value string) {
	if resp.AuditAnnotations == nil {
		resp.AuditAnnotations = map[string]string{}
	}
	resp.AuditAnnotations[key] = value
}

// DryRun reports whether the request must have no side effects.
func DryRun(req admission.Request) bool { return req.DryRun != nil && *req.DryRun }
