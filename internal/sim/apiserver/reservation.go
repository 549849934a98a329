package apiserver

import (
	"slices"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/vestige-k8s/vestige/internal/core/object"
	"github.com/vestige-k8s/vestige/internal/sim/apiserver/builtin"
)

// reservation is a node port or address that a Service names, and so no other can have.
type reservation struct {
	value any
	path  object.Path
}

func reservations(service object.Object) (all []reservation) {
	if !service.ID().Is("", "Service") {
		return nil
	}
	spec := service.Map("spec")
	if ip := spec.Text("clusterIP"); ip != "" && ip != "None" && !builtin.IsPlaceholder(ip) {
		all = append(all, reservation{ip, object.Path{"spec", "clusterIP"}})
	}
	for i, port := range spec.Items("ports") {
		if number, _ := port["nodePort"].(int64); number > 0 {
			all = append(all, reservation{number, object.Path{"spec", "ports", strconv.Itoa(i), "nodePort"}})
		}
	}
	return all
}

// Reserves reports whether an object is a Service that names a node port or an address.
func Reserves(o object.Object) bool { return len(reservations(o)) > 0 }

// Clash refuses to turn live, which may be nil, into next if that takes a node port or address from the holder.
func Clash(live, next, holder object.Object) *Refusal {
	for _, wanted := range reservations(next) {
		same := func(r reservation) bool { return r.value == wanted.value }
		if !slices.ContainsFunc(reservations(holder), same) || slices.ContainsFunc(reservations(live), same) {
			continue
		}
		fault := field.Invalid(field.NewPath(wanted.path.String()), wanted.value, "provided port is already allocated")
		if ip, ok := wanted.value.(string); ok {
			fault = field.Invalid(field.NewPath("spec.clusterIPs"), []string{ip}, "failed to allocate IP "+ip+": provided IP is already allocated")
		}
		return &Refusal{
			Reason: Allocated, Holder: holder.ID(), Path: NamedField(fault.Field), Fields: []object.Path{keyed(next, wanted.path)},
			Message: apierrors.NewInvalid(next.GVK().GroupKind(), next.Name(), field.ErrorList{fault}).Error(),
		}
	}
	return nil
}
