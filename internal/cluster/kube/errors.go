package kube

import (
	"errors"
	"net/http"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/vestige-k8s/vestige/internal/core/object"
)

// The API has no codes for most of what follows, so it is told by the server's wording.

func says(err error, phrases ...string) bool {
	return err != nil && slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(err.Error(), phrase) })
}

// IsAnswer reports whether the server judged the object, as opposed to being out of reach or busy.
func IsAnswer(err error) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok {
		return false
	}
	switch code := status.ErrStatus.Code; code {
	case http.StatusUnauthorized, http.StatusConflict, http.StatusTooManyRequests:
		return false
	default:
		return code < http.StatusInternalServerError || IsUndecodable(err) || IsWebhookDown(err)
	}
}

// IsUndecodable reports an apply that does not fit the schema, which the server reports as its own fault.
func IsUndecodable(err error) bool {
	return says(err, "failed to create typed patch object", "failed to convert new object", "unable to convert unstructured object")
}

func isPolicy(err error) bool { return says(err, "admission webhook", "ValidatingAdmissionPolicy") }

// IsWebhookDown reports an admission webhook that could not be called.
func IsWebhookDown(err error) bool { return says(err, "failed calling webhook") }

// CannotDryRun reports an admission webhook with side effects.
func CannotDryRun(err error) bool { return says(err, "does not support dry run") }

// IsMalformed reports a fault that an object has wherever it is sent.
func IsMalformed(err error) bool {
	return !isPolicy(err) && (apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || IsUndecodable(err))
}

// IsImmutable reports a change that no update can make. It is narrow on purpose, since it can lead to a delete.
func IsImmutable(err error) bool {
	return apierrors.IsInvalid(err) && !isPolicy(err) &&
		says(err, "immutable", "cannot change", "may not change", "may not be changed", "Forbidden: updates to", "can not be changed")
}

// IsHeldByOld reports a refusal to create that ends when the old object is deleted.
func IsHeldByOld(err error) bool { return says(err, "already allocated", "exceeded quota") }

// MayPass reports an error that waiting may end: a server that restarts, or a
// namespace, ServiceAccount or webhook that something else has yet to provide.
func MayPass(err error) bool {
	return !IsAnswer(err) && !apierrors.IsUnauthorized(err) || apierrors.IsNotFound(err) || IsWebhookDown(err) ||
		says(err, `" not found`, "is being terminated", "status unknown for quota", "not yet ready to handle request")
}

// Describe returns the server's words, but for a Secret none that could quote a value.
func Describe(id object.ID, err error) string {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || !id.IsSecret() || apierrors.IsNotFound(err) || apierrors.IsForbidden(err) && !isPolicy(err) {
		return err.Error()
	}
	var fields []string
	if details := status.ErrStatus.Details; details != nil {
		for _, cause := range details.Causes {
			if cause.Field != "" {
				fields = append(fields, cause.Field+": "+string(cause.Type))
			}
		}
	}
	if len(fields) == 0 {
		fields = []string{http.StatusText(int(status.ErrStatus.Code))}
	}
	if IsUndecodable(err) {
		fields = []string{"a field is unknown, or a value is not a string or not base64"}
	}
	return strings.Join(fields, ", ") + " (the server's message is withheld, as it may quote the Secret)"
}

// DescribeImmutable names the fields that cannot change, without the values, which may be a whole pod template.
func DescribeImmutable(id object.ID, err error) string {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || status.ErrStatus.Details == nil || len(status.ErrStatus.Details.Causes) == 0 {
		return Describe(id, err)
	}
	var causes []string
	for _, cause := range status.ErrStatus.Details.Causes {
		message, _, _ := strings.Cut(cause.Message, "\n")
		if id.IsSecret() || strings.HasSuffix(cause.Message, "field is immutable") {
			message = "field is immutable"
		}
		causes = append(causes, cause.Field+": "+message)
	}
	return strings.Join(causes, "; ")
}
