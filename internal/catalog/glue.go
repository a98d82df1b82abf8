package catalog

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
)

// glue is a database of AWS Glue's data catalog.
type glue struct {
	*glueClient
	database string
}

// Glue finds its region, credentials and endpoint as the AWS SDK does.
func Glue(ctx context.Context, database string) (Catalog, error) {
	if err := checkName("--database", database); err != nil {
		return nil, err
	}
	client, err := newGlueClient(ctx)
	return &glue{client, strings.ToLower(database)}, err
}

type object = map[string]any

type glueStorage struct {
	Columns                             []field
	Location, InputFormat, OutputFormat string
	SerdeInfo                           struct {
		SerializationLibrary string
		Parameters           map[string]string
	}
}

type glueTable struct {
	Name, TableType   string
	Description       string `json:",omitempty"`
	Owner             string `json:",omitempty"`
	VersionID         string `json:"VersionId,omitempty"`
	StorageDescriptor glueStorage
	PartitionKeys     []field
	Parameters        map[string]string
}

type gluePartition struct {
	Values            []string
	StorageDescriptor glueStorage
}

func (*glue) Close() {}

func (*glue) location(table string) string { return withoutS3A(table) }

// withoutS3A replaces Hadoop's scheme by the one that other programs know.
func withoutS3A(url string) string {
	if rest, ok := strings.CutPrefix(url, "s3a://"); ok {
		return "s3://" + rest
	}
	return url
}

func (e *entry) glueStorage(location string) glueStorage {
	s := glueStorage{Columns: e.columns, Location: location, InputFormat: e.input, OutputFormat: outputFormat}
	s.SerdeInfo.SerializationLibrary, s.SerdeInfo.Parameters = serde, e.serdeParameters
	return s
}

func (t glueTable) entry() *entry {
	s := t.StorageDescriptor
	return &entry{t.Name, s.Location, s.InputFormat, s.Columns, t.PartitionKeys, t.Parameters, s.SerdeInfo.Parameters}
}

// in calls an action on the database.
func (g *glue) in(ctx context.Context, action string, request object, reply any) error {
	request["DatabaseName"] = g.database
	return g.call(ctx, action, request, reply)
}

func (g *glue) table(ctx context.Context, name string) (glueTable, error) {
	var reply struct{ Table glueTable }
	err := g.in(ctx, "GetTable", object{"Name": name}, &reply)
	return reply.Table, err
}

func (g *glue) get(ctx context.Context, name string) (*entry, error) {
	t, err := g.table(ctx, name)
	if hasCode(err, notFound) {
		return nil, nil
	}
	return t.entry(), err
}

func (g *glue) create(ctx context.Context, e *entry) error {
	err := g.call(ctx, "GetDatabase", object{"Name": g.database}, nil)
	if hasCode(err, notFound) {
		err = g.call(ctx, "CreateDatabase", object{"DatabaseInput": object{"Name": g.database}}, nil)
	}
	if err != nil && !hasCode(err, alreadyExists) {
		return err
	}
	t := glueTable{Name: e.name, TableType: tableType, StorageDescriptor: e.glueStorage(e.location), PartitionKeys: append([]field{}, e.keys...), Parameters: e.parameters}
	return g.in(ctx, "CreateTable", object{"TableInput": t}, nil)
}

// update does the partitions first: after a failure, the table's old columns have it done again.
func (g *glue) update(ctx context.Context, e *entry, cascade bool) error {
	t, err := g.table(ctx, e.name)
	if err != nil {
		return err
	}
	if e = e.over(t.entry()); cascade {
		if err := g.reshape(ctx, e); err != nil {
			return err
		}
	}
	request := object{"SkipArchive": true} // Glue allows a table only so many versions
	if t.VersionID != "" {
		request["VersionId"] = t.VersionID
	}
	t.StorageDescriptor, t.Parameters, t.VersionID = e.glueStorage(e.location), e.parameters, ""
	request["TableInput"] = t
	return g.in(ctx, "UpdateTable", request, nil)
}

func (g *glue) reshape(ctx context.Context, e *entry) error {
	all, err := g.partitions(ctx, e.name)
	for some := range slices.Chunk(all, 100) {
		if err == nil {
			err = g.each(ctx, "BatchUpdatePartition", e, "Entries", some, func(p partition) any {
				return object{"PartitionValueList": p.values, "PartitionInput": gluePartition{p.values, e.glueStorage(p.location)}}
			})
		}
	}
	return err
}

func (g *glue) partitions(ctx context.Context, name string) (all []partition, _ error) {
	for request := (object{"TableName": name, "ExcludeColumnSchema": true}); ; {
		var reply struct {
			Partitions []gluePartition
			NextToken  string
		}
		err := g.in(ctx, "GetPartitions", maps.Clone(request), &reply)
		for _, p := range reply.Partitions {
			all = append(all, partition{p.Values, p.StorageDescriptor.Location})
		}
		if request["NextToken"] = reply.NextToken; err != nil || reply.NextToken == "" {
			return all, err
		}
	}
}

func (g *glue) add(ctx context.Context, e *entry, some []partition) error {
	return g.each(ctx, "BatchCreatePartition", e, "PartitionInputList", some, func(p partition) any { return gluePartition{p.values, e.glueStorage(p.location)} })
}

func (g *glue) drop(ctx context.Context, e *entry, some []partition) error {
	return g.each(ctx, "BatchDeletePartition", e, "PartitionsToDelete", some, func(p partition) any { return object{"Values": p.values} })
}

// each calls an action on several partitions. One that another sync has added or dropped is no failure.
func (g *glue) each(ctx context.Context, action string, e *entry, member string, some []partition, item func(partition) any) error {
	items := make([]any, len(some))
	for i, p := range some {
		items[i] = item(p)
	}
	var reply struct {
		Errors []struct {
			ErrorDetail struct{ ErrorCode, ErrorMessage string }
		}
	}
	err := g.in(ctx, action, object{"TableName": e.name, member: items}, &reply)
	for _, failed := range reply.Errors {
		if d := failed.ErrorDetail; d.ErrorCode != alreadyExists && d.ErrorCode != notFound {
			return errors.Join(err, &glueError{Code: d.ErrorCode, Message: d.ErrorMessage})
		}
	}
	return err
}
