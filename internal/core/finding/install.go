package finding

// Tool is what keeps an install.
type Tool string

// The tools.
const (
	Helm         Tool = "helm"
	ArgoCD       Tool = "argocd"
	Flux         Tool = "flux"
	VestigeApply Tool = "apply"
)

// Install is one thing that a tool has installed in an audited cluster. What the cluster does not tell is "".
type Install struct {
	Name      string `json:"name"`
	Namespace string `json:"namespace"`
	Tool      Tool   `json:"tool"`
	Chart     string `json:"chart"`
	Version   string `json:"version"`
	// Status is in the tool's own words.
	Status string `json:"status"`
	BornIn string `json:"bornIn"`
}

// String reads like "shop/web", as a finding's Install does.
func (i Install) String() string { return i.Namespace + "/" + i.Name }
