package registry

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/docker/cli/cli/config"
	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"helm.sh/helm/v4/pkg/helmpath"
)

// keychain tries the given file, then Docker's and Podman's logins, then Helm's.
func keychain(file string) authn.Keychain {
	helm := cmp.Or(os.Getenv("HELM_REGISTRY_CONFIG"), helmpath.ConfigPath("registry", "config.json"))
	return authn.NewMultiKeychain(authFile{path: file, required: file != ""}, authn.DefaultKeychain, authFile{path: helm})
}

// authFile is a file in the form of Docker's config.json, such as a pull secret.
type authFile struct {
	path     string
	required bool
}

func (f authFile) Resolve(target authn.Resource) (authn.Authenticator, error) {
	file, err := os.Open(f.path)
	if errors.Is(err, fs.ErrNotExist) && !f.required {
		return authn.Anonymous, nil
	} else if err != nil {
		return nil, err
	}
	defer file.Close()
	logins, err := config.LoadFromReader(file)
	if err != nil {
		return nil, fmt.Errorf("%s: not a registry login file such as Docker's config.json", f.path)
	}
	keys := []string{target.String(), target.RegistryStr()}
	// Docker Hub has several names, and Helm stores a login under the first or the one that the user typed.
	if hub := []string{authn.DefaultAuthKey, name.DefaultRegistry, "docker.io", "registry-1.docker.io"}; slices.Contains(hub, target.RegistryStr()) {
		keys = append(keys, hub...)
	}
	for _, key := range keys {
		login, err := logins.GetAuthConfig(key)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", f.path, err)
		}
		// The library looks for docker.io under another name.
		if stored, ok := logins.AuthConfigs[key]; ok && stored.Password != "" {
			login = stored
		}
		found := authn.AuthConfig{Username: login.Username, Password: login.Password, IdentityToken: login.IdentityToken, RegistryToken: login.RegistryToken}
		if found != (authn.AuthConfig{}) {
			return authn.FromConfig(found), nil
		}
	}
	return authn.Anonymous, nil
}
