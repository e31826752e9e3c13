package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/counterfoil-dev/counterfoil/internal/engine/reveal"
	"github.com/counterfoil-dev/counterfoil/internal/format/hashid"
	"github.com/counterfoil-dev/counterfoil/internal/trace/tracefile"
	"github.com/counterfoil-dev/counterfoil/receipt"
)

// receiptOrFile reads the receipt in a file, or else the one with that id.
func (e *env) receiptOrFile(ctx context.Context, name string) (*receipt.Receipt, error) {
	if _, err := os.Stat(name); err != nil && name != "-" {
		if strings.ContainsAny(name, `./\`) {
			return nil, err
		}
		_, _, r, err := e.findReceipt(ctx, name)
		if errors.As(err, new(hashid.Error)) {
			err = fmt.Errorf("%w, or name a file", err)
		}
		return r, err
	}
	file, err := e.openInput(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	r, err := reveal.ReadReceipt(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", safe(name), err)
	}
	return r, nil
}

func discloseCommand(e *env) *cobra.Command {
	var items []int
	var out string
	var headerOnly bool
	cmd := &cobra.Command{
		Use:   "disclose ID|FILE --item N...",
		Short: "Show chosen items of a receipt, and withhold the rest",
		Long: `Prints a receipt with all but the chosen items withheld. It has the same id and
still verifies. counterfoil show gives the number of each item.`,
		Example: "  counterfoil disclose 4f1c09 --item 0 --item 7 --out partial.dbom.json",
		Args:    takes(1, -1, "a receipt's id or file"),
		RunE: e.action(func(ctx context.Context, args []string) error {
			if err := notOverwriting(out, args[0]); err != nil {
				return err
			}
			for _, more := range args[1:] {
				index, err := strconv.Atoi(more)
				if err != nil {
					return fmt.Errorf("disclose takes one receipt, and %.80q is not an item's number", more)
				}
				items = append(items, index)
			}
			r, err := e.receiptOrFile(ctx, args[0])
			if err != nil {
				return err
			}
			if (len(items) == 0) != headerOnly {
				return fmt.Errorf("choose items with --item N, or none with --header-only. The receipt is\n%s", describe(r))
			}
			partial, err := r.Disclose(items...)
			if err != nil {
				return fmt.Errorf("%w. The receipt is\n%s", err, describe(r))
			}
			if err := e.writeOutputBytes(out, 0o644, []byte(string(partial.Bytes())+"\n")); err != nil {
				return err
			}
			e.notef("Disclosed the header and %d of %s.", partial.Shown(), count(r.Header().Size, "item"))
			return nil
		}),
	}
	cmd.Flags().IntSliceVar(&items, "item", nil, "the `number` of an item to show; can be repeated")
	cmd.Flags().BoolVar(&headerOnly, "header-only", false, "withhold every item")
	cmd.Flags().StringVarP(&out, "out", "o", "-", "the `file` to write")
	return cmd
}

type openOptions struct {
	item                      int
	member, value, nonce, out string
}

func openCommand(e *env) *cobra.Command {
	var o openOptions
	cmd := &cobra.Command{
		Use:   "open ID|FILE --item N (TRACE... | --value FILE)",
		Short: "Prove which value a commitment hides",
		Long: `Prints an opening, with which verify --opening proves that one value is what an
item commits to. The value comes from the original trace files or folders, or from
a file that holds only it. The opening contains the value, and reveals no other.

Exit status: 1 if the receipt does not commit to what was given.`,
		Example: `  counterfoil open 4f1c09 --item 7 --value answer.txt --out opening.json
  counterfoil open 4f1c09 --item 2 --member input traces/`,
		Args: takes(1, -1, "a receipt's id or file, and the original traces unless --value is given"),
	}
	cmd.RunE = e.action(func(ctx context.Context, args []string) error {
		if err := notOverwriting(o.out, append([]string{o.value}, args...)...); err != nil {
			return err
		}
		r, err := e.receiptOrFile(ctx, args[0])
		if err != nil {
			return err
		}
		if !cmd.Flags().Changed("item") {
			return fmt.Errorf("choose an item with --item; %s", reveal.Choices(r))
		}
		target, err := reveal.Choose(r, o.item, o.member)
		if err != nil {
			return err
		}
		var opening *receipt.Opening
		switch traces := args[1:]; {
		case o.value != "" && len(traces) == 0:
			opening, err = openWithValue(e, target, &o)
		case o.value == "" && o.nonce == "" && len(traces) > 0:
			opening, err = openWithTraces(ctx, e, target, traces)
		default:
			err = errors.New("give either the original traces after the receipt, or --value FILE, with --nonce if the application kept one")
		}
		if errors.Is(err, reveal.ErrMismatch) {
			return e.refuse(err)
		} else if err != nil {
			return err
		}
		line, err := opening.Marshal()
		if err != nil {
			return err
		}
		err = e.writeOutputBytes(o.out, 0o600, append(line, '\n'))
		if err != nil {
			return err
		}
		e.notef("Opened %s of item %d. Whoever gets the opening can read the value, of %s.", safe(opening.Member), opening.Item, count(len(opening.Value), "byte"))
		return nil
	})
	cmd.Flags().IntVar(&o.item, "item", 0, "the item's `number`, as counterfoil show gives it")
	cmd.Flags().StringVar(&o.member, "member", "", "the commitment's `name`, such as input, output, text or value")
	cmd.Flags().StringVar(&o.value, "value", "", "`file` with the value, or - for standard input")
	cmd.Flags().StringVar(&o.nonce, "nonce", "", "the nonce, in `hex`, of a commitment that the application made without the key")
	cmd.Flags().StringVarP(&o.out, "out", "o", "-", "the `file` to write")
	return cmd
}

func openWithValue(e *env, target *reveal.Target, o *openOptions) (*receipt.Opening, error) {
	value, err := e.readSmallInput(o.value, 2*tracefile.MaxRequest, "a committed value")
	if err != nil {
		return nil, err
	}
	var nonces reveal.Nonces
	if o.nonce != "" {
		if nonces, err = reveal.Kept(o.nonce); err != nil {
			return nil, fmt.Errorf("--nonce: %w", err)
		}
	} else if key, err := e.app.Config.ReadCommitmentKey(); err != nil {
		return nil, fmt.Errorf("without --nonce, opening takes the commitment key of the home that compiled the run: %w", err)
	} else {
		nonces = target.Derived(key)
	}
	opening, undone, err := target.WithValue(value, nonces)
	if len(undone) > 0 {
		e.notef("The file has %s, which the committed value lacks. The opening holds the value as it was committed.", strings.Join(undone, " and "))
	}
	return opening, err
}

func openWithTraces(ctx context.Context, e *env, target *reveal.Target, paths []string) (*receipt.Opening, error) {
	if err := target.Decide(); err != nil {
		return nil, err
	}
	openings, _, err := e.searchTraces(ctx, paths, target)
	if len(openings) > 0 {
		return openings[0], nil
	}
	if err != nil {
		return nil, fmt.Errorf("%w; a file that holds only the value goes with --value", err)
	}
	return nil, target.NotInTraces()
}

// searchTraces looks through files and folders for values. If some are missing, its error
// is the first input that could not be read.
func (e *env) searchTraces(ctx context.Context, paths []string, targets ...*reveal.Target) (openings []*receipt.Opening, missing []*reveal.Target, unread error) {
	key, err := e.app.Config.ReadCommitmentKey()
	if err != nil {
		return nil, targets, err
	}
	search, err := reveal.NewSearch(key, targets...)
	if err != nil {
		return nil, targets, err
	}
	read := func(path string, named bool) {
		err := e.searchFile(ctx, search, path)
		_, notTraces := errors.AsType[*tracefile.NotTracesError](err)
		if err != nil && unread == nil && (named || !notTraces) {
			unread = fmt.Errorf("%s: %w", safe(path), err)
		}
	}
	for _, root := range paths {
		if info, err := os.Stat(root); err != nil || !info.IsDir() {
			read(root, true)
			continue
		}
		err := fs.WalkDir(os.DirFS(root), ".", func(path string, entry fs.DirEntry, err error) error {
			if err == nil && !search.Done() && !entry.IsDir() {
				read(filepath.Join(root, path), false)
			}
			return err
		})
		unread = errors.Join(unread, err)
	}
	openings, missing = search.Openings()
	if search.Done() {
		return openings, nil, nil
	}
	return openings, missing, unread
}

func (e *env) searchFile(ctx context.Context, search *reveal.Search, path string) error {
	file, err := e.openInput(path)
	if err != nil {
		return err
	}
	defer file.Close()
	return search.Read(ctx, file)
}
