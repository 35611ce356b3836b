#include <fmt/core.h>

#include <set>

#include "test/unit/data/reading.h"
#include "trainer/base/parallel.h"
#include "trainer/data/seen_queries.h"
#include "trainer/data/shuffle.h"

namespace pt {
namespace {

constexpr Key kRecords = 10000;

// About a megabyte, so eight blocks. Record n is in query n / 7.
std::string NumberedRecords(const std::string& ending = "\n") {
  std::string text = "n\tquery\tpad" + ending;
  for (Key n = 0; n < kRecords; ++n) text += fmt::format("{}\t{}\t{:90}{}", n, n / 7, "x", ending);
  return text;
}

class Training : public Reading {
 public:
  explicit Training(const std::string& settings, const std::string& content = NumberedRecords())
      : Reading("slots { name: 'n' ids {} } " + settings, content) {
    options = {.batch_size = 300};
  }

  Keys Order() {
    Keys order;
    for (const Batch& batch : Batches())
      order.insert(order.end(), batch.slots[0].keys.begin(), batch.slots[0].keys.end());
    return order;
  }
};

bool HoldsEachRecordOnce(Keys keys) {
  std::sort(keys.begin(), keys.end());
  return keys.size() == kRecords && keys.back() == kRecords - 1 &&
         std::adjacent_find(keys.begin(), keys.end()) == keys.end();
}

bool SameBatches(std::span<const Batch> a, std::span<const Batch> b) {
  return std::ranges::equal(a, b, [](const Batch& x, const Batch& y) {
    return x.slots[0].keys == y.slots[0].keys && x.tables[0].keys == y.tables[0].keys &&
           x.negatives[0].indices == y.negatives[0].indices && x.group_offsets == y.group_offsets &&
           x.progress == y.progress && x.next.SerializeAsString() == y.next.SerializeAsString();
  });
}

TEST_CASE("Permute is a permutation") {
  for (const Index count : {1, 2, 5, 16, 17, 1000}) {
    std::set<Index> seen;
    for (Index i = 0; i < count; ++i) seen.insert(Permute(i, count, 3));
    CHECK(std::ssize(seen) == count);
    CHECK(*seen.rbegin() == count - 1);
  }
}

TEST_CASE("a pass has each record once, in full batches, in an order of its own") {
  Training training("shuffle_window_mb: 0.25");
  const Keys first = training.Order();
  CHECK(HoldsEachRecordOnce(first));
  const std::vector<Batch> batches = training.Batches();
  for (size_t i = 0; i + 1 < batches.size(); ++i) {
    CHECK(batches[i].size == 300);
    CHECK(batches[i].progress == Approx(static_cast<double>(i) * 300 / kRecords).margin(0.01));
  }
  // Blocks come from all over the file: in some pass, the first window reaches its last quarter.
  Key furthest = 0;
  for (training.options.pass = 1; training.options.pass < 6; ++training.options.pass) {
    const Keys order = training.Order();
    CHECK(order != first);
    furthest = std::max(furthest, *std::max_element(order.begin(), order.begin() + 300));
  }
  CHECK(furthest > kRecords * 3 / 4);
  CHECK(std::ranges::is_sorted(Training("shuffle: false").Order()));
}

TEST_CASE("an input of one window is split and shuffled alike however it is saved") {
  const Keys order = Training("holdout: 0.1").Order();
  CHECK(Training("holdout: 0.1", NumberedRecords("\r\n")).Order() == order);
  CHECK(Training("holdout: 0.1", Gzip(NumberedRecords())).Order() == order);
}

TEST_CASE("any position resumes exactly, on any number of threads") {
  const std::string groups = GENERATE("", "group_column: 'query'");
  const bool packed = GENERATE(false, true);
  Training training("shuffle_window_mb: 0.25 holdout: 0.1 " + groups,
                    packed ? Gzip(NumberedRecords()) : NumberedRecords());
  training.options.batch_size = 1000;
  training.plan.samplers = {{.label_lookup = training.AddTable(0, true), .negatives = 2, .group_size = 100}};
  const int threads = ThreadCount();
  SetThreadCount(3);
  const std::vector<Batch> whole = training.Batches();
  SetThreadCount(1);
  CHECK(SameBatches(training.Batches(), whole));
  for (size_t done = 1; done <= whole.size(); ++done) {
    training.options.start = whole[done - 1].next;
    CHECK(SameBatches(training.Batches(), std::span(whole).subspan(done)));
  }
  SetThreadCount(threads);
}

TEST_CASE("a reader repeats only an input of one window, and then as a new reader would read it") {
  const std::string groups = GENERATE("", "group_column: 'query'");
  const bool packed = GENERATE(false, true);
  // The second size holds all but a part of the last block.
  const std::string megabytes = GENERATE("32", "0.95", "0.25");
  Training training("holdout: 0.1 shuffle_window_mb: " + megabytes + " " + groups,
                    packed ? Gzip(NumberedRecords()) : NumberedRecords());
  training.plan.samplers = {{.label_lookup = training.AddTable(0, true), .negatives = 2, .group_size = 100}};
  training.options.start = training.Batches().rbegin()[GENERATE(0, 1)].next;
  const Input input(training.patterns, false);
  BatchReader reader(training.config, training.plan, training.fitted, input, training.options);
  for (Batch batch; reader.Next(batch);) {
  }
  training.options.start.Clear();
  for (training.options.pass = 1; training.options.pass < 3; ++training.options.pass) {
    REQUIRE(reader.Repeat() == (megabytes == "32"));
    std::vector<Batch> batches;
    for (Batch batch; reader.Next(batch);) batches.push_back(batch);
    CHECK(SameBatches(batches, megabytes == "32" ? training.Batches() : std::vector<Batch>()));
  }
}

TEST_CASE("a pass that was resumed in slices is not repeated where a new one would go in lanes") {
  Training training("");
  training.patterns = {training.Write("a", Gzip(NumberedRecords())), training.Write("b", Gzip(NumberedRecords()))};
  training.options.start = training.Batches().front().next;
  training.options.share.trainers = GENERATE(2, 3);
  const Input input(training.patterns, false);
  BatchReader reader(training.config, training.plan, training.fitted, input, training.options);
  for (Batch batch; reader.Next(batch);) {
  }
  // Two files are too few for three lanes.
  CHECK(reader.Repeat() == (training.options.share.trainers == 3));
}

TEST_CASE("held-out records are the rest, and stay out of the vocabulary") {
  Training training("holdout: 0.2");
  training.AddTable(0, true);
  Keys keys = training.Order();
  CHECK(keys.size() == Approx(8000).margin(150));
  CHECK(training.fitted.vocabularies[0].size() == std::ssize(keys));
  training.options = {.purpose = ReadOptions::Purpose::kHoldout, .seed = 9};
  for (const Key key : training.Order()) keys.push_back(key);
  CHECK(HoldsEachRecordOnce(keys));
}

TEST_CASE("identical records are held out in proportion") {
  std::string text = "n\n";
  for (int i = 0; i < 1000; ++i) text += "1\n";
  CHECK(Training("holdout: 0.5", text).Order().size() == Approx(500).margin(60));
}

TEST_CASE("queries stay whole in blocks, batches and the held-out split") {
  const bool packed = GENERATE(false, true);
  Training training("group_column: 'query' holdout: 0.3 shuffle_window_mb: 0.25",
                    packed ? Zstd(NumberedRecords()) : NumberedRecords());
  Keys all;
  for (const auto purpose : {ReadOptions::Purpose::kTrain, ReadOptions::Purpose::kHoldout}) {
    training.options.purpose = purpose;
    for (const Batch& batch : training.Batches()) {
      const Keys& keys = batch.slots[0].keys;
      REQUIRE(batch.group_offsets.back() == batch.size);
      for (size_t g = 0; g + 1 < batch.group_offsets.size(); ++g) {
        const Key first = keys[batch.group_offsets[g]];
        const Key last = keys[batch.group_offsets[g + 1] - 1];
        if (first % 7 != 0 || last != std::min(first + 6, kRecords - 1)) FAIL(first);
      }
      all.insert(all.end(), keys.begin(), keys.end());
    }
  }
  CHECK(HoldsEachRecordOnce(all));
}

TEST_CASE("a query whose records lie apart is refused") {
  CHECK_THAT(Training("group_column: 'q'", "n\tq\n1\ta\n2\tb\n3\ta\n").Failure(),
             Contains("data:4: ") && Contains("sort"));
  const std::string far_apart = NumberedRecords() + "0\t3\tx\n";
  for (const std::string& content : {far_apart, Zstd(far_apart)}) {
    CHECK_THAT(Training("group_column: 'query' shuffle: false", content).Failure(),
               Contains("data:10002: the query \"3\""));
    CHECK_THAT(Training("group_column: 'query' shuffle_window_mb: 0.25", content).Failure(),
               Contains("the query \"3\""));
  }
  Training two_files("group_column: 'q'", "n\tq\n1\ta\n");
  two_files.patterns.push_back(two_files.Write("more", "n\tq\n2\tb\n3\ta\n"));
  CHECK_THAT(two_files.Failure(), Contains("more:3: "));
}

TEST_CASE("past its limit, the check for queries that come back follows a sample") {
  SeenQueries seen(100);
  const auto count_repeats = [&] {
    int repeats = 0;
    for (int query = 0; query < 5000; ++query) repeats += seen.Add(std::to_string(query)) ? 0 : 1;
    return repeats;
  };
  CHECK(count_repeats() == 0);
  CHECK(count_repeats() == Approx(70).margin(30));
}

}  // namespace
}  // namespace pt
