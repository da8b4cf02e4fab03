package artifacts

import (
	"context"
	"encoding/json"

	"github.com/ebb/ebb/internal/protocol/node"
	"github.com/ebb/ebb/orchestration/internal/rows"
)

// RelayUse returns what a node says that it has used. A report that makes no sense says nothing.
func (s *Store) RelayUse(ctx context.Context, j *rows.Job, rank int) (use node.RelayUse, err error) {
	data, _, err := s.ReadBlob(ctx, j.Folder(j.Open()).Blob(node.RelayUseBlob(rank)), 0, longestReport)
	if json.Unmarshal(data, &use) != nil {
		use = node.RelayUse{}
	}
	return use, err
}
