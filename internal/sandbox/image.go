package sandbox

import "context"

// An Image is an OCI image, pinned.
type Image struct {
	// Ref says where to find it again, without a tag.
	Ref string
	// Digest is the "sha256:…" of its manifest.
	Digest string
}

// Resolve pins the image that ref names. It executes nothing from the image.
func Resolve(ctx context.Context, ref string) (Image, error) { return Image{}, check(Image{}) }
