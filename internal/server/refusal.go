package server

import "github.com/vestige-k8s/vestige/internal/object"

func (e *endpoint) refusal(_, _, _ object.Object) *Refusal { return nil }

func conflict(err error) *Refusal { return &Refusal{Reason: Conflict, Message: err.Error()} }
