package fetch

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/vestige-k8s/vestige/internal/sys/atomicfile"
)

// cacheVersion names the layout: blobs/ holds content under its SHA-256, and
// keys/ says which content a URL or tag last had. Files appear only by rename
// and are checked when read, so neither a kill nor a second process can do harm.
const cacheVersion = "v1"

// abandonedAfter is when a partial download is taken for a killed run's.
const abandonedAfter = 24 * time.Hour

// Dir returns a folder in the cache, making it if need be.
func (c *Client) Dir(name string) (string, error) {
	root := cmp.Or(c.CacheDir, os.Getenv("VESTIGE_CACHE_DIR"))
	if root == "" {
		home, err := os.UserCacheDir()
		if err != nil {
			return "", fmt.Errorf("no folder for downloads: %w; give one with --cache-dir", err)
		}
		root = filepath.Join(home, "vestige")
	}
	dir := filepath.Join(root, cacheVersion, name)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", fmt.Errorf("no folder for downloads: %w; give another with --cache-dir", err)
	}
	return dir, nil
}

// Key returns a file name that stands for any text.
func Key(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:])
}

// blob returns the path of the content with that digest, or "" if it is absent or damaged.
func (c *Client) blob(digest string) string {
	dir, err := c.Dir("blobs")
	sum := strings.TrimPrefix(strings.ToLower(digest), "sha256:")
	if _, notHex := hex.DecodeString(sum); err != nil || notHex != nil || sum == "" {
		return ""
	}
	file, err := os.Open(filepath.Join(dir, sum))
	if err != nil {
		return ""
	}
	defer file.Close()
	hash := sha256.New()
	if _, err := io.Copy(hash, file); err != nil || hex.EncodeToString(hash.Sum(nil)) != sum {
		return ""
	}
	return file.Name()
}

// recall returns the path of the content that a key last had, or "".
func (c *Client) recall(key string) string {
	dir, err := c.Dir("keys")
	if err != nil {
		return ""
	}
	digest, err := os.ReadFile(filepath.Join(dir, Key(key)))
	if err != nil {
		return ""
	}
	return c.blob(string(digest))
}

func (c *Client) remember(key, blob string) error {
	dir, err := c.Dir("keys")
	if err != nil {
		return err
	}
	return atomicfile.Write(filepath.Join(dir, Key(key)), []byte(filepath.Base(blob)), 0o600)
}

// store keeps what write produces, if it has the wanted digest or none is wanted, and returns its path.
func (c *Client) store(want string, write func(io.Writer) error) (string, error) {
	partial, err := c.Partial()
	if err != nil {
		return "", err
	}
	blobs, err := c.Dir("blobs")
	if err != nil {
		return "", err
	}
	temp, err := os.CreateTemp(partial, "")
	if err != nil {
		return "", err
	}
	defer os.Remove(temp.Name())
	hash := sha256.New()
	if err := errors.Join(write(io.MultiWriter(temp, hash)), temp.Close()); err != nil {
		return "", err
	}
	sum := hex.EncodeToString(hash.Sum(nil))
	want = strings.TrimPrefix(want, "sha256:")
	if want != "" && !strings.EqualFold(want, sum) {
		return "", fmt.Errorf("the download has digest sha256:%s, not the published sha256:%s; it was damaged or replaced", sum, want)
	}
	path := filepath.Join(blobs, sum)
	return path, os.Rename(temp.Name(), path)
}

// Partial returns the folder for work in progress, cleared of what killed runs left there.
func (c *Client) Partial() (string, error) {
	dir, err := c.Dir("partial")
	if err != nil {
		return "", err
	}
	c.swept.Do(func() {
		entries, _ := os.ReadDir(dir)
		for _, entry := range entries {
			if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > abandonedAfter {
				_ = os.RemoveAll(filepath.Join(dir, entry.Name())) // The next run tries again.
			}
		}
	})
	return dir, nil
}
