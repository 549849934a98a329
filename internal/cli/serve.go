package cli

import (
	"fmt"
	"io"
	"log/slog"
	"strconv"
	"time"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/klog/v2"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/vestige-k8s/vestige/internal/sys/interrupt"
	"github.com/vestige-k8s/vestige/internal/webhook"
	"github.com/vestige-k8s/vestige/internal/webhook/allocator"
	"github.com/vestige-k8s/vestige/internal/webhook/names"
)

type serveFlags struct {
	options   webhook.Options
	policy    *policyFlags
	cluster   clusterFlags
	logFormat string
	verbosity int
}

func newServeCommand() *cobra.Command {
	var f serveFlags
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run SCC admission and the UID range allocator on any Kubernetes",
		Long: `Serve the admission webhooks that 'vestige install' registers. Pods are admitted
against SecurityContextConstraints as on OpenShift, and every namespace gets its
own UID range as it is created. Any number of replicas can run at once.`,
		Example: `  # Outside the cluster, after 'vestige install --url https://127.0.0.1:9443'
  vestige serve --listen 127.0.0.1:9443 --log-format text

  # Change and refuse nothing, and report what would happen
  vestige serve --mode warn`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return f.run(cmd) },
	}
	flags, o := cmd.Flags(), &f.options
	f.policy = addPolicyFlags(flags)
	f.cluster.register(cmd)
	flags.StringVarP(&o.Namespace, "namespace", "n", names.Namespace, "the namespace that 'vestige install' was given")
	flags.StringVar(&o.Listen, "listen", ":"+strconv.Itoa(names.WebhookPort), "the `address` of the webhooks")
	flags.StringVar(&o.MetricsListen, "metrics-listen", ":"+strconv.Itoa(names.MetricsPort), "the `address` of /metrics, or empty for none")
	flags.StringVar(&o.HealthListen, "health-listen", ":"+strconv.Itoa(names.HealthPort), "the `address` of /healthz and /readyz, or empty for none")
	flags.StringVar(&o.CertDir, "cert-dir", "", "serve the tls.crt and tls.key in this `directory` instead of issuing a certificate")
	flags.DurationVar(&o.CertValidity, "cert-validity", 90*24*time.Hour, "the life of an issued certificate, which is replaced halfway through")
	flags.StringVar(&o.ClientCAFile, "client-ca-file", "", "answer only callers with a certificate from an authority in this `file`")
	flags.DurationVar(&o.ReservationTTL, "reservation-ttl", allocator.DefaultTTL,
		"how long a range stays reserved for a namespace that does not appear; keep it above the API server's request timeout")
	flags.DurationVar(&o.ShutdownDelay, "shutdown-delay", 0, "how long to keep answering after a signal, while no longer ready")
	flags.StringVar(&f.logFormat, "log-format", "json", "json or text")
	flags.IntVarP(&f.verbosity, "verbosity", "v", 0, "1 also logs every request")
	return cmd
}

func (f *serveFlags) run(cmd *cobra.Command) (err error) {
	if f.options.Policy, err = f.policy.policy(); err != nil {
		return err
	}
	if err := f.options.Validate(); err != nil {
		return err
	}
	log, err := f.logger(cmd.ErrOrStderr())
	if err != nil {
		return err
	}
	// The Kubernetes libraries log through these globals.
	ctrllog.SetLogger(log)
	klog.SetLogger(log)
	cluster, err := f.cluster.config()
	if err != nil {
		return err
	}
	defer interrupt.Hold()()
	return webhook.Run(cmd.Context(), cluster, f.options, log)
}

func (f *serveFlags) logger(to io.Writer) (logr.Logger, error) {
	// From level 8 the client library logs response bodies, and so the certificate's key.
	const maxVerbosity = 7
	if f.verbosity < 0 || f.verbosity > maxVerbosity {
		return logr.Logger{}, fmt.Errorf("--verbosity must be from 0 to %d", maxVerbosity)
	}
	options := &slog.HandlerOptions{Level: slog.Level(-f.verbosity)}
	switch f.logFormat {
	case "json":
		return logr.FromSlogHandler(slog.NewJSONHandler(to, options)), nil
	case "text":
		return logr.FromSlogHandler(slog.NewTextHandler(to, options)), nil
	}
	return logr.Logger{}, fmt.Errorf("unknown log format %q: use json or text", f.logFormat)
}
