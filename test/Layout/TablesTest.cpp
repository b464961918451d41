//===- TablesTest.cpp - Layouts against tables from Mosaic GPU ------------===//
//
// Inputs/tables.json lists, for 35 layouts of JAX's Mosaic GPU and for what
// reducing them leaves, the element in each slot of each of 128 threads.
//
//===----------------------------------------------------------------------===//

#include "fuse-mlir/Layout/Tiling.h"

#include "llvm/Support/JSON.h"
#include "llvm/Support/MemoryBuffer.h"
#include "gtest/gtest.h"

using namespace llvm;
using namespace mlir::fuse;

static const json::Object &getTables() {
  static const json::Value tables = cantFail(
      json::parse((*MemoryBuffer::getFile(FUSE_LAYOUT_TABLES))->getBuffer()));
  return *tables.getAsObject()->getObject("layouts");
}

static Tiling::Dims readDims(const json::Value &list) {
  Tiling::Dims dims;
  for (const json::Value &entry : *list.getAsArray()) {
    const json::Object *replicated = entry.getAsObject();
    dims.push_back(replicated ? *replicated->getInteger("replicated")
                              : *entry.getAsInteger());
  }
  return dims;
}

static Layout readLayout(const json::Object &entry, ArrayRef<int64_t> shape) {
  if (entry.getString("kind") == "strided")
    return cantFail(
        Layout::getStrided(shape, *entry.getInteger("vec_size"), 4));
  Tiling tiling{{},
                readDims(*entry.get("warp_dims")),
                readDims(*entry.get("lane_dims")),
                {*entry.getInteger("vector_dim")}};
  for (const json::Value &tile : *entry.getArray("tiles"))
    tiling.tiles.push_back(readDims(tile));
  return cantFail(tiling.apply(shape));
}

static Tiling::Dims readShape(const json::Value &table) {
  return readDims(*table.getAsObject()->get("shape"));
}

static void expectTable(const Layout &layout, const json::Value &table) {
  ASSERT_EQ(layout.getShape(), ArrayRef(readShape(table)));
  const json::Array &threads = *table.getAsObject()->getArray("elements");
  ASSERT_EQ(layout.getNumThreads(), std::ssize(threads));
  for (auto [thread, slots] : enumerate(threads)) {
    Tiling::Dims held;
    for (int64_t slot = 0; slot < layout.getNumSlots(); ++slot)
      held.push_back(layout.getElement(thread, slot));
    ASSERT_EQ(held, readDims(slots)) << "thread " << thread;
  }
}

TEST(Tables, EverySpellingGivesItsTable) {
  EXPECT_EQ(getTables().size(), 35U);
  for (const auto &[name, value] : getTables()) {
    SCOPED_TRACE(name.str());
    const json::Object &entry = *value.getAsObject();
    for (const json::Value &table : *entry.getArray("cases")) {
      Layout layout = readLayout(entry, readShape(table));
      expectTable(layout, table);
      EXPECT_EQ(layout.getReplication(),
                entry.getInteger("replication").value_or(1));
    }
  }
}

TEST(Tables, EveryShortNameGivesItsTable) {
  for (const auto &[name, value] : getTables()) {
    if (StringRef(name).starts_with("strided"))
      continue;
    SCOPED_TRACE(name.str());
    std::optional<Tiling> tiling = Tiling::lookUp(name);
    ASSERT_TRUE(tiling);
    for (const json::Value &table : *value.getAsObject()->getArray("cases"))
      expectTable(cantFail(tiling->apply(readShape(table))), table);
  }
}

TEST(Tables, ReducingGivesTheReducedTables) {
  for (const auto &[name, value] : getTables()) {
    SCOPED_TRACE(name.str());
    const json::Object &entry = *value.getAsObject();
    Layout layout =
        readLayout(entry, readShape(entry.getArray("cases")->front()));
    for (const json::Value &item : *entry.getArray("reduced")) {
      const json::Object &expected = *item.getAsObject();
      int64_t dim = *expected.getInteger("dim");
      if (expected.getString("kind") == "splat")
        EXPECT_TRUE(layout.reduce(dim).isSplat());
      else
        expectTable(layout.reduce(dim), expected.getArray("cases")->front());
      EXPECT_EQ(layout.getSpread(Owner::Lane, dim),
                expected.getInteger("lanes_combined"));
      EXPECT_EQ(layout.getSpread(Owner::Warp, dim),
                expected.getInteger("warps_combined"));
    }
  }
}

TEST(Tables, DifferentSpellingsOfOneMapAreEqual) {
  auto get = [](StringRef name) {
    return cantFail(Tiling::lookUp(name)->apply({128, 128}));
  };
  EXPECT_EQ(get("wgmma"), get("wgmma_acc_32bit"));
  EXPECT_EQ(get("wgmma"), get("mma_lhs_16bit_4x1"));
  EXPECT_EQ(get("wgmma_8bit"), get("mma_lhs_8bit_4x1"));
  EXPECT_EQ(get("tmem_native"), get("tmem_native_4"));
  EXPECT_NE(get("wgmma"), get("wgmma_8bit"));
}
