package record_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/logbook/logbook/store/internal/base/record"
)

func FuzzARecordOrAnEntryIsReadTheSameByEveryReader(f *testing.F) {
	sample := sampleGroup()
	f.Add(sample.Records[0].AppendTo(nil), "/")
	f.Add(sample.Records[1].AppendTo(nil), "/a")
	f.Add(sample.Meta[0].AppendTo(nil), "")
	f.Fuzz(func(t *testing.T, data []byte, prefix string) {
		hasPrefix := record.HasPrefix(data, prefix)
		if r, err := record.Decode(data); err == nil {
			assert.Equal(t, strings.HasPrefix(r.Key, prefix), hasPrefix)
			assert.Less(t, r.PrevRev, r.Rev)
			again, err := record.Decode(r.AppendTo(nil))
			require.NoError(t, err)
			assert.Equal(t, r, again)
		}
		if m, err := record.DecodeMeta(data); err == nil {
			again, err := record.DecodeMeta(m.AppendTo(nil))
			require.NoError(t, err)
			assert.Equal(t, m, again)
		}
	})
}
