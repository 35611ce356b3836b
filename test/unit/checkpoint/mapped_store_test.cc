#include "trainer/checkpoint/mapped_store.h"

#include <algorithm>
#include <fstream>

#include "test/support/catch.h"
#include "test/unit/checkpoint/toy_model.h"
#include "trainer/base/parallel.h"
#include "trainer/checkpoint/row_index.h"

namespace pt {
namespace {

// By default too large to be checked on opening, with a table of two shards.
class SavedToy {
 public:
  static constexpr Index kRows = 45000;

  explicit SavedToy(Index rows = kRows) : model_(101) {
    SetThreadCount(2);
    model_.Fill(rows, 1);
    WriteModel(LocalFileSystem(), path(""), model_.live(), {});
  }

  std::filesystem::path path(const std::string& file) const { return scratch_ / "model" / file; }
  SavedModel Open() const { return {path(""), SavedModel::Parts::kInference}; }
  std::unique_ptr<ParameterStore> Map(const SavedModel& saved, std::uint64_t memory) const {
    return MakeMappedStore(saved, model_.spec, model_.fitted, memory);
  }

  // Whether it gives what the trained store has, for the keys of the rows from `first` to `end`, or of none.
  bool Agrees(ParameterStore& store, Index first, Index end) const {
    std::vector<TableKeys> keys(1);
    for (Index row = first; row < end; ++row) keys[0].keys.push_back(row == 0 ? ~Key{0} : RandomBits(0, row));
    Workspace expected;
    Workspace found;
    model_.store->Pull(keys, Access::kRead, expected);
    store.Pull(keys, Access::kRead, found);
    return found.rows == expected.rows && std::ranges::equal(found.values, expected.values, [](Matrix a, Matrix b) {
             return std::equal(a.data, a.data + a.size(), b.data, b.data + b.size());
           });
  }

 private:
  ScratchFolder scratch_;
  ToyModel model_;
};

void FlipBit(const std::filesystem::path& path, std::uintmax_t at) {
  std::fstream file(path, std::ios::in | std::ios::out | std::ios::binary);
  const int byte = file.seekg(static_cast<std::streamoff>(at)).get();
  file.seekp(static_cast<std::streamoff>(at)).put(static_cast<char>(byte ^ 1));
}

}  // namespace

TEST_CASE("A mapped store gives the saved rows and zeros for other keys, whether or not they fit in memory") {
  const SavedToy model;
  const SavedModel saved = model.Open();
  REQUIRE(saved.manifest().shards_size() == 3);
  for (const std::uint64_t memory : {0U, 1U << 30}) {
    const auto store = model.Map(saved, memory);
    CHECK(store->is_sharded() == (memory == 0));
    CHECK(model.Agrees(*store, SavedToy::kRows - 5, SavedToy::kRows + 5));
    CHECK(model.Agrees(*store, 0, 2 * SavedToy::kRows));
    CHECK(model.Agrees(*store, 7, 7));
    CHECK(store->RowCount(0) == SavedToy::kRows);
  }
}

TEST_CASE("A mapped store finds the rows of a table whose index is a few slots long") {
  for (Index rows = 0; rows <= 2 * RowIndexLayout::kGlance; ++rows) {
    CAPTURE(rows);
    const SavedToy model(rows);
    const SavedModel saved = model.Open();
    CHECK(model.Agrees(*model.Map(saved, 0), 0, 100));
  }
}

TEST_CASE("A mapped store names a damaged file as soon as it needs the damaged block, and not before") {
  const SavedToy model;
  const std::string name = "weights-000-00001.safetensors";
  const std::uintmax_t size = file_size(model.path(name));
  const auto expect_damage = [&](const std::string& file, std::uint64_t memory) {
    const auto read_all = [&] { model.Agrees(*model.Map(model.Open(), memory), 0, SavedToy::kRows); };
    CHECK_THROWS_WITH(read_all(), Catch::StartsWith(model.path(file).string() + " is damaged"));
  };
  // The header, the keys, the index, and each weight.
  for (const std::uintmax_t at : {0UL, 20UL, 100'000UL, 300'000UL, size / 2, size - 1}) {
    CAPTURE(at);
    FlipBit(model.path(name), at);
    expect_damage(name, 0);
    if (at == size / 2) {
      expect_damage(name, 1 << 30);
      CHECK(model.Agrees(*model.Map(model.Open(), 1 << 30), 0, 10));
      CHECK_THROWS_AS(SavedModel(model.path(""), SavedModel::Parts::kAll), DamagedModel);
    }
    FlipBit(model.path(name), at);
  }
  FlipBit(model.path(kChecksumsFile), file_size(model.path(kChecksumsFile)) - 5000);
  expect_damage(kChecksumsFile, 0);
}

TEST_CASE("A mapped store outlives its directory, and its model notices a file that is written to") {
  const SavedToy model;
  const SavedModel saved = model.Open();
  const auto store = model.Map(saved, 0);
  remove(model.path("weights-000-00001.safetensors"));
  CHECK(model.Agrees(*store, 0, SavedToy::kRows));
  CHECK_NOTHROW(saved.ThrowIfWrittenTo());
  const std::filesystem::path path = model.path("weights-000-00000.safetensors");
  const auto written = last_write_time(path);
  resize_file(path, 0);
  last_write_time(path, written + std::chrono::seconds(1));
  CHECK_THROWS_WITH(saved.ThrowIfWrittenTo(), Catch::StartsWith(path.string() + " was written to"));
}

TEST_CASE("An index is given only for exactly the rows that it was sized for") {
  const std::vector<Key> keys = {5, 6, 7};
  RowIndexBuilder builder(6);
  CHECK(builder.Add(keys).empty());
  CHECK(builder.Add(keys).size() == 10);
  CHECK(builder.Add(keys).empty());
  const RowIndexLayout largest(RowIndexLayout::kMostRows);
  CHECK(largest.RowOf(largest.Slot(~Key{0}, RowIndexLayout::kMostRows - 1)) == RowIndexLayout::kMostRows - 1);
}

}  // namespace pt
