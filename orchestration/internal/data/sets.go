package data

import (
	"context"
	"net/http"

	"github.com/ebb/ebb/internal/document"
	"github.com/ebb/ebb/internal/problem"
	"github.com/ebb/ebb/internal/tree"
	"github.com/ebb/ebb/job"
	"github.com/ebb/ebb/orchestration/internal/rows"
)

// PutSet gives a complete tree a name. Jobs that have the name's last version keep that.
func (s *Store) PutSet(ctx context.Context, name string, id tree.Hash, by, project string) (job.DataSet, error) {
	if err := tree.CheckSetName(name); err != nil {
		return job.DataSet{}, problem.Field("name", "%v", err)
	}
	if _, known := s.Config.Projects[project]; !known && project != "" {
		return job.DataSet{}, problem.Field("project", "must be one that the configuration lists")
	}
	s = s.Of(project)
	stored, err := s.renew(ctx, id)
	if err != nil {
		return job.DataSet{}, err
	} else if !stored.Complete() {
		return job.DataSet{}, problem.Field("version", "the tree %s is not stored, or not all of it; send it first, as `ebb data put` does", id)
	}
	set := job.DataSet{Name: name, Version: id.String(), Files: stored.Files, Bytes: stored.Bytes, Updated: s.Now(), By: by, Project: project}
	return set, rows.Update(ctx, s.Rows, rows.DataSets, name, func(row *rows.DataSet) (bool, error) {
		*row = rows.DataSet{V: rows.Format, DataSet: set, Space: s.space}
		return true, nil
	})
}

// Sets returns all data sets, by name.
func (s *Store) Sets(ctx context.Context) ([]job.DataSet, error) {
	all, err := s.Rows.List(ctx, rows.DataSets, "", 0)
	sets := []job.DataSet{}
	for _, row := range all {
		var set rows.DataSet
		if err := rows.Decode(row, &set); err != nil {
			return nil, err
		}
		sets = append(sets, set.DataSet)
	}
	return sets, err
}

// OfSet returns the store that has a data set's tree.
func (s *Store) OfSet(ctx context.Context, name string) (*Store, error) {
	row, err := s.setRow(ctx, name)
	if err != nil {
		return nil, err
	}
	return s.In(row.Space), nil
}

// Set returns one, or a problem that suggests another.
func (s *Store) Set(ctx context.Context, name string) (job.DataSet, error) {
	row, err := s.setRow(ctx, name)
	return row.DataSet, err
}

func (s *Store) setRow(ctx context.Context, name string) (rows.DataSet, error) {
	if tree.CheckSetName(name) == nil {
		var row rows.DataSet
		if _, err := s.Rows.Read(ctx, rows.DataSets, name, &row); err != nil || row.V > 0 {
			return row, err
		}
	}
	return rows.DataSet{}, s.noSuchSet(ctx, name)
}

// noSuchSet suggests no name of a closed project, since anybody may ask.
func (s *Store) noSuchSet(ctx context.Context, name string) error {
	sets, err := s.Sets(ctx)
	if err != nil {
		return err
	}
	var names []string
	for _, set := range sets {
		if !s.Rules().IsClosed(set.Project) {
			names = append(names, set.Name)
		}
	}
	hint := "`ebb data put` makes one"
	if len(names) > 0 {
		hint = document.Suggest(name, names)
	}
	return problem.New(http.StatusNotFound, "there is no data set %.70q; %s", name, hint)
}

// DeleteSet removes the name. Its parts go once no job or other tree needs them.
func (s *Store) DeleteSet(ctx context.Context, name string) (job.DataSet, error) {
	set, err := s.Set(ctx, name)
	if err != nil {
		return set, err
	}
	return set, s.Rows.Delete(ctx, rows.DataSets, name)
}
