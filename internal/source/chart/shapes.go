package chart

import "github.com/vestige-k8s/vestige/internal/object"

func clusterScoped(id object.ID) bool { return id.IsCRD() || id.IsNamespace() }

func shapeOf(object.Object) *object.Shape { return nil }
