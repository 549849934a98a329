// Package namespaces gives every namespace its UID range, supplemental groups and SELinux label,
// and guards those annotations and the run-level label.
package namespaces

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/vestige-k8s/vestige/internal/check/podsecurity/uidrange"
	"github.com/vestige-k8s/vestige/internal/webhook/allocator"
	"github.com/vestige-k8s/vestige/internal/webhook/review"
)

const (
	keyUIDs   = uidrange.UIDRangeAnnotation
	keyGroups = uidrange.SupplementalGroupsAnnotation
	keyLabel  = uidrange.MCSAnnotation

	highestCategory = 1023
)

func rangeKeys() []string { return []string{keyUIDs, keyGroups, keyLabel} }

func isComplete(annotations map[string]string) bool {
	return !slices.ContainsFunc(rangeKeys(), func(key string) bool { return !has(annotations, key) })
}

func has(annotations map[string]string, key string) bool {
	_, ok := annotations[key]
	return ok
}

// completed returns the namespace's annotations with whichever of the three it lacks.
func completed(ctx context.Context, from *allocator.Allocator, ns *metav1.ObjectMeta, dryRun bool) (map[string]string, error) {
	block, err := uidrange.ParseBlock(ns.Annotations[keyUIDs])
	if !has(ns.Annotations, keyUIDs) {
		block, err = from.Reserve(ctx, ns.Name, dryRun)
	}
	if err != nil {
		return nil, verdict(err)
	}
	label, inPool := from.Layout().Label(block)
	if !inPool && !has(ns.Annotations, keyLabel) {
		// A range from elsewhere has no label of its own, so it borrows a free block's. The
		// allocator leaves that block alone while the label is in use.
		lender, err := from.Reserve(ctx, ns.Name, dryRun)
		if err != nil {
			return nil, verdict(err)
		}
		label, _ = from.Layout().Label(lender)
	}
	all := annotationsFor(block, label)
	maps.Copy(all, ns.Annotations)
	return all, nil
}

func annotationsFor(block uidrange.Block, label string) map[string]string {
	return map[string]string{keyUIDs: block.String(), keyGroups: block.String(), keyLabel: label}
}

// verdict turns the allocator's refusals into answers for the caller and leaves its failures alone.
func verdict(err error) error {
	_, exhausted := errors.AsType[*allocator.ExhaustedError](err)
	_, overlaps := errors.AsType[*allocator.OverlapError](err)
	switch {
	case exhausted || overlaps:
		return review.Forbidden("%v", err)
	case errors.Is(err, allocator.ErrBusy):
		return review.Refusal(apierrors.NewTooManyRequests(err.Error(), 1))
	}
	return err
}

// isStandard reports whether the allocator could have chosen the annotations that are present.
func isStandard(layout uidrange.Allocator, annotations map[string]string) bool {
	var standard map[string]string
	if block, err := uidrange.ParseBlock(annotations[keyUIDs]); err == nil {
		if i, ok := layout.Pool.Index(block); ok {
			standard, _ = layout.Annotations(i)
		}
	}
	return !slices.ContainsFunc(rangeKeys(), func(key string) bool {
		return has(annotations, key) && annotations[key] != standard[key]
	})
}

// checkSyntax refuses the first of the keys that is present and malformed.
func checkSyntax(annotations map[string]string, keys []string) error {
	for _, key := range keys {
		if value, ok := annotations[key]; ok {
			if err := malformed(key, value); err != nil {
				return review.Forbidden("annotation %s is malformed: %v", key, err)
			}
		}
	}
	return nil
}

func malformed(key, value string) error {
	switch key {
	case keyLabel:
		return malformedLabel(value)
	case keyGroups:
		for part := range strings.SplitSeq(value, ",") {
			if err := malformedBlock(strings.TrimLeft(part, " ")); err != nil {
				return err
			}
		}
		return nil
	}
	return malformedBlock(value)
}

// malformedBlock is stricter than OpenShift's parser, which reads "1000/1O" as one ID.
func malformedBlock(text string) error {
	block, err := uidrange.ParseBlock(text)
	switch {
	case err != nil || (text != block.String() && text != fmt.Sprintf("%d-%d", block.Start, block.End)):
		return fmt.Errorf("%.60q is not START/SIZE or START-END, as in 1000660000/10000", text)
	case block.Empty() || block.End > math.MaxInt32:
		return fmt.Errorf("%q must hold at least one ID and none above %d", text, math.MaxInt32)
	}
	return nil
}

func malformedLabel(text string) error {
	sensitivity, categories, hasCategories := strings.Cut(text, ":")
	low, high, isSpan := strings.Cut(sensitivity, "-")
	ok := isNumbered(low, "s") && (!isSpan || isNumbered(high, "s"))
	if hasCategories {
		for category := range strings.SplitSeq(strings.ReplaceAll(categories, ".", ","), ",") {
			ok = ok && isNumbered(category, "c")
		}
	}
	if !ok {
		return fmt.Errorf("%.60q is not an SELinux level with categories up to c%d, as in s0:c26,c5", text, highestCategory)
	}
	return nil
}

func isNumbered(text, prefix string) bool {
	digits, ok := strings.CutPrefix(text, prefix)
	n, err := strconv.ParseUint(digits, 10, 16)
	return ok && err == nil && n <= highestCategory
}
