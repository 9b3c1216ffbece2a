package store

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	strictjson "sigs.k8s.io/json"

	"github.com/logbook/logbook/store/internal/base/errs"
	"github.com/logbook/logbook/store/internal/kube/patchcopy"
	"github.com/logbook/logbook/store/internal/objects"
)

// These are kube-apiserver's limits. The first also bounds what the copy operations of a JSON patch may add.
const maxPatchBytes, maxPatchOperations = 3 << 20, 10_000

// Patch applies a [types.MergePatchType] or a [types.JSONPatchType] to the current
// object, and stores the result as [Collection.Modify] does.
//
// A patch that does not apply is a 422, and so is one that sets a field that T lacks.
// One that sets metadata.resourceVersion is a 409 unless that is the current version.
func (c *Collection[T]) Patch(ctx context.Context, namespace, name string, patchType types.PatchType, patch []byte) (T, error) {
	apply, err := parsePatch(patchType, patch)
	if err != nil {
		var none T
		return none, err
	}
	return c.write(ctx, func(read reader) (objects.Write, error) {
		return c.planEdit(read, namespace, name, func(obj T) (T, error) {
			patched := c.handle.Codec.Empty().(T)
			if err := apply.to(obj, patched); err != nil {
				return patched, patchError(http.StatusUnprocessableEntity, metav1.StatusReasonInvalid, "the patch does not apply to %q: %.512v", name, err)
			}
			return patched, nil
		})
	})
}

// patcher returns a JSON document as a patch leaves it.
type patcher func(document []byte) ([]byte, error)

func parsePatch(patchType types.PatchType, patch []byte) (patcher, error) {
	if len(patch) > maxPatchBytes {
		return nil, apierrors.NewRequestEntityTooLargeError(fmt.Sprintf("the patch has %d bytes, and the limit is %d", len(patch), maxPatchBytes))
	}
	switch patchType {
	case types.MergePatchType:
		var fields map[string]json.RawMessage
		if err := json.Unmarshal(patch, &fields); err != nil || fields == nil {
			return nil, apierrors.NewBadRequest(fmt.Sprintf("a merge patch must be a JSON object: %v", cmp.Or(err, errors.New("it is null"))))
		}
		return func(document []byte) ([]byte, error) { return jsonpatch.MergePatch(document, patch) }, nil
	case types.JSONPatchType:
		return parseJSONPatch(patch)
	}
	return nil, patchError(http.StatusUnsupportedMediaType, metav1.StatusReasonUnsupportedMediaType,
		"the type of the patch is %.64q, and must be %q or %q", patchType, types.MergePatchType, types.JSONPatchType)
}

func parseJSONPatch(patch []byte) (patcher, error) {
	operations, err := jsonpatch.DecodePatch(patch)
	if err != nil {
		return nil, apierrors.NewBadRequest(fmt.Sprintf("a JSON patch must be an array of operations: %v", err))
	}
	if len(operations) > maxPatchOperations {
		return nil, apierrors.NewRequestEntityTooLargeError(fmt.Sprintf("the patch has %d operations, and the limit is %d", len(operations), maxPatchOperations))
	}
	return func(document []byte) ([]byte, error) {
		if patchcopy.HasCopy(operations) && patchcopy.Exceeds(operations, document, maxPatchBytes) {
			return nil, fmt.Errorf("its copy operations add more than %d bytes", maxPatchBytes)
		}
		return operations.Apply(document)
	}, nil
}

// to puts into patched what the patch makes of obj.
func (apply patcher) to(obj, patched metav1.Object) (err error) {
	defer errs.Recover(&err, "applying it")
	document, err := json.Marshal(obj)
	if err != nil {
		return err
	}
	document, err = apply(document)
	if err != nil {
		return err
	}
	unknownFields, err := strictjson.UnmarshalStrict(document, patched)
	return errors.Join(append(unknownFields, err)...)
}

func patchError(code int32, reason metav1.StatusReason, format string, args ...any) error {
	return &apierrors.StatusError{ErrStatus: metav1.Status{Status: metav1.StatusFailure, Code: code, Reason: reason, Message: fmt.Sprintf(format, args...)}}
}
