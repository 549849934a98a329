package chart

import (
	"crypto/aes"
	"crypto/cipher"
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/template"
	"time"
)

// standIns replace the template functions that draw on chance or the clock.
// Each gives the same answer in every release, so that nothing seems to change.
// The other set differs in every answer, which shows the fields that they reach.
type standIns struct {
	other bool
	calls int
}

// maxRandomLength keeps a mistyped length from filling the memory.
const maxRandomLength = 1 << 20

func pick[T any](s *standIns, usual, other T) T {
	s.calls++
	if s.other {
		return other
	}
	return usual
}

func (s *standIns) funcs() template.FuncMap {
	letters := s.repeat("generated", "OTHERWISE")
	funcs := template.FuncMap{
		"randAlpha": letters, "randAlphaNum": letters, "randAscii": letters,
		"randNumeric": s.repeat("12345", "67898"),
		"randBytes":   func(n int) string { return base64.StdEncoding.EncodeToString([]byte(letters(n))) },
		"randInt":     func(low, high int) int { return pick(s, low, max(low, high-1)) },
		"uuidv4": func() string {
			return pick(s, "aaaaaaaa-aaaa-4aaa-aaaa-aaaaaaaaaaaa", "bbbbbbbb-bbbb-4bbb-bbbb-bbbbbbbbbbbb")
		},
		"shuffle":    s.shuffle,
		"bcrypt":     s.bcrypt,
		"htpasswd":   func(user, password string) string { return user + ":" + s.bcrypt(password) },
		"encryptAES": s.encryptAES,
		// Sprig returns these in the random order of a Go map.
		"keys":   sortedKeys,
		"values": sortedValues,
	}
	maps.Copy(funcs, s.clock())
	maps.Copy(funcs, s.certificates())
	return funcs
}

func (s *standIns) repeat(usual, other string) func(int) string {
	return func(n int) string {
		n = min(max(n, 0), maxRandomLength)
		text := pick(s, usual, other)
		return strings.Repeat(text, n/len(text)+1)[:n]
	}
}

func (s *standIns) shuffle(text string) string {
	runes := []rune(text)
	slices.Reverse(runes)
	return pick(s, text, string(runes))
}

func (s *standIns) bcrypt(string) string { return "$2a$10$" + s.repeat("generated", "OTHERWISE")(53) }

// encryptAES is Sprig's cipher with a fixed initial vector, so decryptAES still undoes it.
func (s *standIns) encryptAES(password, plain string) (string, error) {
	if plain == "" {
		return "", nil
	}
	key := make([]byte, 32)
	copy(key, password)
	block, err := aes.NewCipher(key)
	if err != nil {
		return "", err
	}
	padding := aes.BlockSize - len(plain)%aes.BlockSize
	out := []byte(s.repeat("generated", "OTHERWISE")(aes.BlockSize) + plain + strings.Repeat(string(rune(padding)), padding))
	cipher.NewCBCEncrypter(block, out[:aes.BlockSize]).CryptBlocks(out[aes.BlockSize:], out[aes.BlockSize:])
	return base64.StdEncoding.EncodeToString(out), nil
}

func sortedKeys(dicts ...map[string]any) []string {
	keys := []string{}
	for _, dict := range dicts {
		keys = append(keys, slices.Sorted(maps.Keys(dict))...)
	}
	return keys
}

func sortedValues(dict map[string]any) []any {
	values := []any{}
	for _, key := range sortedKeys(dict) {
		values = append(values, dict[key])
	}
	return values
}

func (s *standIns) now() time.Time {
	return pick(s, time.Date(2030, 1, 1, 1, 1, 1, 111111111, time.UTC), time.Date(2042, 12, 24, 22, 22, 22, 222222222, time.UTC))
}

// timeOf reads a time as Sprig does, which takes anything it does not know for the present.
func (s *standIns) timeOf(v any) time.Time {
	switch v := v.(type) {
	case time.Time:
		return v
	case *time.Time:
		return *v
	case int64:
		return time.Unix(v, 0)
	case int:
		return time.Unix(int64(v), 0)
	case int32:
		return time.Unix(int64(v), 0)
	}
	return s.now()
}

// clock also keeps the machine's time zone out of the output.
func (s *standIns) clock() template.FuncMap {
	inZone := func(layout string, date any, zone string) string {
		location, err := time.LoadLocation(zone)
		if err != nil || zone == "Local" {
			location = time.UTC
		}
		return s.timeOf(date).In(location).Format(layout)
	}
	return template.FuncMap{
		"now":            s.now,
		"ago":            func(date any) string { return s.now().Sub(s.timeOf(date)).Round(time.Second).String() },
		"date":           func(layout string, date any) string { return inZone(layout, date, "UTC") },
		"dateInZone":     inZone,
		"date_in_zone":   inZone,
		"htmlDate":       func(date any) string { return inZone(time.DateOnly, date, "UTC") },
		"htmlDateInZone": func(date any, zone string) string { return inZone(time.DateOnly, date, zone) },
		"mustToDate":     time.Parse,
		"toDate": func(layout, text string) time.Time {
			date, _ := time.Parse(layout, text)
			return date
		},
	}
}

// certificate has the fields of Sprig's.
type certificate struct{ Cert, Key string }

func (s *standIns) pem(label string) string {
	return fmt.Sprintf("-----BEGIN %s-----\n%s\n-----END %[1]s-----\n", label, s.repeat("generated", "OTHERWISE")(64))
}

// certificates makes no real keys: one takes longer than a whole chart.
func (s *standIns) certificates() template.FuncMap {
	const keyLabel = "RSA PRIVATE KEY"
	withKey := func(key string) certificate { return certificate{s.pem("CERTIFICATE"), key} }
	fresh := func() certificate { return withKey(s.pem(keyLabel)) }
	return template.FuncMap{
		"genPrivateKey":            func(string) string { return s.pem(keyLabel) },
		"genCA":                    func(string, int) certificate { return fresh() },
		"genCAWithKey":             func(_ string, _ int, key string) certificate { return withKey(key) },
		"genSelfSignedCert":        func(string, []any, []any, int) certificate { return fresh() },
		"genSelfSignedCertWithKey": func(_ string, _, _ []any, _ int, key string) certificate { return withKey(key) },
		"genSignedCert":            func(string, []any, []any, int, certificate) certificate { return fresh() },
		"genSignedCertWithKey":     func(_ string, _, _ []any, _ int, _ certificate, key string) certificate { return withKey(key) },
		"buildCustomCert":          buildCustomCert,
	}
}

// buildCustomCert takes stand-ins back from a lookup, which Sprig's would reject.
func buildCustomCert(cert64, key64 string) (certificate, error) {
	cert, err := base64.StdEncoding.DecodeString(cert64)
	if err != nil {
		return certificate{}, fmt.Errorf("the certificate is not base64: %w", err)
	}
	key, err := base64.StdEncoding.DecodeString(key64)
	if err != nil {
		return certificate{}, fmt.Errorf("the private key is not base64: %w", err)
	}
	return certificate{string(cert), string(key)}, nil
}
