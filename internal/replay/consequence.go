package replay

import "context"

func (a *analysis) findConsequences(ctx context.Context) error { return ctx.Err() }

func (a *analysis) isOpenShift() bool { return a.options.OpenShift != "" }
