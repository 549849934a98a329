package manifest

import (
	"bytes"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/vestige-k8s/vestige/internal/core/object"
)

// Why a file may hold objects that were not read.
const (
	// Encrypted is the cause for a file whose very kinds and names are ciphertext.
	Encrypted = "it is encrypted whole, so what it ships is not known; give a decrypted copy"
	// Unrendered is the cause for a file that some other tool fills in first.
	Unrendered = "it is a template that has not been rendered; give the manifests that it makes"
	// Empty is the cause for a file without a byte.
	Empty   = "it is empty, as a failed download or export leaves a file; make it again, delete it, or put a comment in it"
	notYAML = "it holds an error message or other text where a manifest should be; fetch or generate it again"
	nested  = "its objects are nested in a map or list, which kubectl does not read; write them as documents or as a List"
)

var (
	// errorText is how the messages of servers and command-line tools begin.
	errorText = regexp.MustCompile(`(?i)^\s*(?:<|[45]\d\d\b|(?:error|fatal|panic|curl|wget|bash|sh)(?::| from server)|unable to connect|the connection to the server)`)
	// errorKey is a key that makes a map a server's answer, and answerKey one that may stand beside it.
	errorKey  = regexp.MustCompile(`(?i)^(?:[45]\d\d|errors?(?: .*)?|fatal|panic|curl|wget|message|detail)$`)
	answerKey = regexp.MustCompile(`(?i)^(?:status|status_?code|code|reason|title|type|path|timestamp|request_?id|documentation_url|error_description|warning)$`)
)

// IsErrorText reports whether a file begins like a web page or a tool's complaint, which a failed download leaves.
func IsErrorText(data []byte) bool { return errorText.Match(data) }

// whyUnparsed says why text that does not parse, and names no object, may stand for some; "" if it is some other tool's.
func whyUnparsed(data []byte) string {
	switch text := bytes.TrimSpace(data); {
	case isCiphertext(string(text)):
		return Encrypted
	case bytes.HasPrefix(text, []byte("{{")):
		return Unrendered
	case IsErrorText(text), bytes.IndexByte(text, 0) >= 0 && !utf8.Valid(text):
		return notYAML
	}
	return ""
}

// whyStray says why a document that is no object may stand for some; "" if it is plainly something else.
func whyStray(v any) string {
	switch v := v.(type) {
	case string:
		if isCiphertext(v) {
			return Encrypted
		}
		return notYAML
	case map[string]any:
		switch {
		case v["sops"] != nil && len(v) == 2 && isCiphertext(object.Object(v).Text("data")):
			return Encrypted
		case isAnswer(v):
			return notYAML
		case v["apiVersion"] != nil:
			return "" // Another tool's file, which may quote objects.
		}
	}
	if nestsObject(v) {
		return nested
	}
	return ""
}

// isCiphertext knows the marks of SOPS, Ansible Vault, git-crypt, age and PGP.
func isCiphertext(text string) bool {
	for _, mark := range [...]string{"ENC[", "$ANSIBLE_VAULT", "\x00GITCRYPT", "age-encryption.org/", "-----BEGIN AGE", "-----BEGIN PGP MESSAGE"} {
		if strings.HasPrefix(text, mark) {
			return true
		}
	}
	return false
}

func hasEncryptedIdentity(o object.Object) bool {
	return isCiphertext(o.Kind()) || isCiphertext(o.APIVersion()) || isCiphertext(o.Name())
}

func isAnswer(m map[string]any) bool {
	complains := false
	for key := range m {
		if errorKey.MatchString(key) {
			complains = true
		} else if !answerKey.MatchString(key) {
			return false
		}
	}
	return complains
}

func nestsObject(v any) bool {
	switch v := v.(type) {
	case map[string]any:
		if o := object.Object(v); o.APIVersion() != "" && o.Kind() != "" && o.Name() != "" {
			return looksLikeObject(o)
		}
		for _, child := range v {
			if nestsObject(child) {
				return true
			}
		}
	case []any:
		for _, child := range v {
			if nestsObject(child) {
				return true
			}
		}
	}
	return false
}

// Unexpanded returns the fault of an OpenShift Template, whose objects exist only once it is processed; nil for any other object.
func Unexpanded(doc Doc) *Error {
	if id := doc.Object.ID(); id.Kind != "Template" || id.Group != "" && id.Group != "template.openshift.io" || len(doc.Object.List("objects")) == 0 {
		return nil
	}
	position, _ := doc.Locate(nil)
	return &Error{Position: position, Cause: "the objects of Template " + doc.Object.Name() + " are not expanded; give the output of 'oc process --local -f FILE'"}
}

// blameTemplate replaces a syntax error on a line that opens a template's action, since the parser's words would mislead.
func blameTemplate(data []byte, fault *Error) *Error {
	number := 0
	for line := range bytes.Lines(data) {
		number++
		if number == fault.Line && bytes.HasPrefix(bytes.TrimSpace(line), []byte("{{")) {
			return errorAt(fault.Line, Unrendered)
		}
	}
	return fault
}
