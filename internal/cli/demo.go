package cli

import (
	"errors"
	"os"

	"github.com/spf13/cobra"

	"github.com/counterfoil-dev/counterfoil/internal/cli/demo"
)

func demoCommand(e *env) *cobra.Command {
	var options demo.Options
	cmd := &cobra.Command{
		Use:   "demo [--serve [--listen ADDRESS]]",
		Short: "See the whole story in a few seconds",
		Long: `Takes captured traces through a recall of wrong prices, a schema change, a gate,
an approval and an audit, and prints each command. It works in a temporary
folder, which it leaves for you, and uses no network and none of your settings.`,
		Args: noArguments,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if cmd.Flags().Changed("listen") && !options.Serve {
				return usageError(cmd, errors.New("--listen is the address of the console; add --serve"))
			}
			options.Styled = isTerminal(e.stdout) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
			return demo.Run(cmd.Context(), Run, e.stdout, options)
		},
	}
	cmd.Flags().BoolVar(&options.Serve, "serve", false, "then add two weeks of traffic, and run the console on the result")
	cmd.Flags().StringVar(&options.Listen, "listen", "localhost:0", "with --serve, the console's `address`; port 0 is any that is free")
	return cmd
}
