package bloomkind_test

import (
	"testing"

	"example.com/bloomkind"

	"github.com/tarnlake/tarn"
	"github.com/tarnlake/tarn/index"
	"github.com/tarnlake/tarn/index/indextest"
)

func TestConformance(t *testing.T) { indextest.Kind(t, bloomkind.Kind{}) }

type visit struct{ Page string }

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func TestInATable(t *testing.T) {
	ctx := t.Context()
	table := must(tarn.Create(ctx, t.TempDir(), must(tarn.DefinitionOf[visit]()), tarn.Options{IndexKinds: []index.Kind{bloomkind.Kind{}}}))
	must(table.CreateIndex(ctx, tarn.IndexInfo{Name: "pages", Kind: "string_bloom", On: []string{"lower(Page)"}}, tarn.IndexOptions{}))
	for _, page := range []string{"Home", "Help", "Shop"} {
		must(tarn.WriteStructs(ctx, table, []visit{{"About"}, {page}, {"Terms"}}, tarn.WriteOptions{Operation: tarn.BulkInsert}))
	}
	query := tarn.ScanOptions{Where: "lower(Page) = 'help'"}
	snapshot := must(table.Snapshot(ctx))
	if files := must(must(snapshot.Scan(query)).Explain(ctx)).Files; files.Read != 1 || files.Total != 3 {
		t.Errorf("it reads %+v files", files)
	}
	if got := must(tarn.ReadStructs[visit](ctx, snapshot, query)); len(got) != 1 || got[0].Page != "Help" {
		t.Errorf("got %v", got)
	}
}
