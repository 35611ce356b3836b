// The metrics that read any layers. Each row of the first input is one prediction.
#include <algorithm>
#include <array>
#include <map>
#include <numeric>
#include <set>

#include "trainer/base/error.h"
#include "trainer/model/metrics/metric.h"
#include "trainer/model/metrics/ranking.h"

namespace pt {
namespace {

using Measure = proto::Metric::Measure;

struct MeasuredRows {
  MeasuredRows(const Measure& config, const Outcome& outcome)
      : outcome(outcome), scores(outcome.sources[0].values), required(RequiredSources(config)) {
    for (const Outcome::Source& source : outcome.sources) {
      if (source.offsets.empty() || std::ranges::equal(source.offsets, outcome.sources[0].offsets)) continue;
      throw UserError("a metric's inputs are sequences of different lengths.");
    }
  }

  // A value without steps stands for each step of its example.
  const float* Of(int source, Index example, Index row) const {
    return outcome.sources[source].values.Row(outcome.sources[source].offsets.empty() ? example : row);
  }
  Index Begin(Index example) const {
    return outcome.sources[0].offsets.empty() ? example : outcome.sources[0].offsets[example];
  }
  float LastScore(Index row) const { return scores(row, scores.columns - 1); }
  bool ColumnLabels() const { return outcome.sources[1].values.columns == scores.columns; }
  float RowWeight(Index example, Index row) const {
    return std::ssize(outcome.sources) > required ? *Of(required, example, row) : 1;
  }
  double Weight(Index example, Index row) const { return outcome.Weight(example) * RowWeight(example, row); }
  Index Class(Index example, Index row) const {
    const float label = *Of(1, example, row);
    if (label >= 0 && label < static_cast<float>(scores.columns)) return static_cast<Index>(label);
    throw UserError("a metric has the label {}, and scores for {} classes.", label, scores.columns);
  }
  template <typename Visit>
  void ForEach(const Visit& visit) const {
    for (Index example = 0; example < outcome.batch.size; ++example) {
      for (Index row = Begin(example); row < Begin(example + 1); ++row) visit(example, row);
    }
  }

  const Outcome& outcome;
  ConstMatrix scores;
  int required;
};

// The chunks among a sequence's tags, each as its first step, its last and its type.
std::set<std::array<Index, 3>> FindChunks(const Measure& config, const std::vector<Index>& ids) {
  const Measure::Scheme scheme = config.scheme();
  const Index tags = scheme == Measure::PLAIN ? 1 : scheme == Measure::IOBES ? 4 : 2;
  const auto begins = [&](Index tag) {
    return scheme == Measure::IOBES ? tag == 0 || tag == 3 : scheme == Measure::IOB && tag == 0;
  };
  const auto ends = [&](Index tag) { return scheme == Measure::IOBES ? tag >= 2 : scheme == Measure::IOE && tag == 1; };
  std::set<std::array<Index, 3>> chunks;
  for (Index first = 0, last = 0; last < std::ssize(ids); ++last) {
    const Index type = ids[last] / tags;
    if (last + 1 < std::ssize(ids) && ids[last + 1] / tags == type && !ends(ids[last] % tags) &&
        !begins(ids[last + 1] % tags))
      continue;
    if (type < config.chunk_types() && std::ranges::count(config.excluded_types(), type) == 0)
      chunks.insert({first, last, type});
    first = last + 1;
  }
  return chunks;
}

// The measures that are one sum over another.
class RatioMeasure : public MeanMetric {
 public:
  explicit RatioMeasure(Measure config) : config_(std::move(config)) {}

  void Observe(const Outcome& outcome) override {
    const MeasuredRows rows(config_, outcome);
    if (config_.type() == Measure::MEAN || config_.type() == Measure::ERROR_RATE) {
      return rows.ForEach([&](Index example, Index row) {
        const float* scores = rows.scores.Row(row);
        Add(config_.type() == Measure::MEAN ? std::accumulate(scores, scores + rows.scores.columns, 0.0)
                                            : Wrong(rows, example, row),
            rows.Weight(example, row));
      });
    }
    for (Index example = 0; example < outcome.batch.size; ++example) AddSequence(rows, example);
  }

 private:
  double Wrong(const MeasuredRows& rows, Index example, Index row) const {
    const std::span scores(rows.scores.Row(row), rows.scores.columns);
    if (!rows.ColumnLabels()) {
      const Index label = rows.Class(example, row);
      const auto ahead = [&](const float& score) {
        return score > scores[label] || (score == scores[label] && &score < &scores[label]);
      };
      return std::ranges::count_if(scores, ahead) >= config_.k() ? 1 : 0;
    }
    double wrong = 0;
    for (size_t i = 0; i < scores.size(); ++i)
      wrong += (scores[i] > config_.threshold()) != (rows.Of(1, example, row)[i] > 0.5F) ? 1 : 0;
    return wrong / static_cast<double>(scores.size());
  }

  void AddSequence(const MeasuredRows& rows, Index example) {
    std::vector<float> scores;
    std::vector<float> labels;
    std::vector<float> weights;
    bool wrong = false;
    for (Index row = rows.Begin(example); row < rows.Begin(example + 1); ++row) {
      scores.push_back(rows.LastScore(row));
      labels.push_back(*rows.Of(1, example, row));
      weights.push_back(rows.RowWeight(example, row));
      if (config_.type() == Measure::SEQUENCE_ERROR_RATE) wrong |= weights.back() * Wrong(rows, example, row) > 0;
    }
    const double weight = rows.outcome.Weight(example);
    if (config_.type() == Measure::SEQUENCE_ERROR_RATE) Add(wrong ? 1 : 0, weight);
    if (config_.type() == Measure::SEQUENCE_AUC) Add(ClickAuc(scores, labels, weights), weight);
    if (config_.type() == Measure::SEQUENCE_NDCG) AddNdcg(scores, labels, weight);
    if (config_.type() != Measure::CHUNK_F1) return;
    // F1 is the share of the chunks of either side that the other has too.
    const auto found = FindChunks(config_, {scores.begin(), scores.end()});
    const auto wanted = FindChunks(config_, {labels.begin(), labels.end()});
    for (const auto& chunk : found) Add(wanted.contains(chunk) ? 1 : 0, weight);
    for (const auto& chunk : wanted) Add(found.contains(chunk) ? 1 : 0, weight);
  }

  static double ClickAuc(const std::vector<float>& scores, const std::vector<float>& clicks,
                         const std::vector<float>& views) {
    double area = 0;
    double pairs = 0;
    for (size_t i = 0; i < scores.size(); ++i) {
      for (size_t j = 0; j < scores.size(); ++j) {
        const double weight = clicks[i] * (views[j] - clicks[j]);
        area += weight * (scores[i] > scores[j] ? 1 : scores[i] == scores[j] ? 0.5 : 0);
        pairs += weight;
      }
    }
    return pairs > 0 ? area / pairs : 0;
  }

  void AddNdcg(const std::vector<float>& scores, const std::vector<float>& grades, double weight) {
    const auto dcg_by = [&](const std::vector<float>& keys) {
      std::vector<std::pair<float, float>> ranked;
      for (size_t i = 0; i < keys.size(); ++i) ranked.emplace_back(-keys[i], Gain(grades[i]));
      std::ranges::sort(ranked);
      std::vector<float> gains;
      for (size_t i = 0; i < std::min<size_t>(ranked.size(), config_.k()); ++i) gains.push_back(ranked[i].second);
      return Dcg(gains);
    };
    if (const double ideal = dcg_by(grades); ideal > 0) Add(dcg_by(scores) / ideal, weight);
  }

  Measure config_;
};

// Keeps a list of numbers, which other trainers' lists are added to or appended to.
class ListMeasure : public Metric {
 public:
  ListMeasure(Measure config, size_t size) : config_(std::move(config)), size_(size), totals_(size) {}

  std::vector<double> Totals() const override { return totals_; }
  void Merge(std::span<const double> totals) override {
    if (size_ == 0) totals_.insert(totals_.end(), totals.begin(), totals.end());
    for (size_t i = 0; i < size_; ++i) totals_[i] += totals[i];
  }
  void Reset() override { totals_.assign(size_, 0); }

 protected:
  Measure config_;
  size_t size_;
  std::vector<double> totals_;
};

// For each class, the weight of the rows that were predicted to have it, that had it, and both.
class ClassMeasure : public ListMeasure {
 public:
  ClassMeasure(const Measure& config, Index width) : ListMeasure(config, 3 * std::max<Index>(width, 2)) {}

  void Observe(const Outcome& outcome) override {
    const MeasuredRows rows(config_, outcome);
    rows.ForEach([&](Index example, Index row) {
      const std::span scores(rows.scores.Row(row), rows.scores.columns);
      const Index best = std::ranges::max_element(scores) - scores.begin();
      for (Index c = 0; c < std::ssize(totals_) / 3; ++c) {
        // A single column is class 1, and its opposite class 0.
        const bool opposite = scores.size() == 1 && c == 0;
        const Index column = std::min(c, rows.scores.columns - 1);
        const bool predicted = rows.ColumnLabels() ? (scores[column] > config_.threshold()) != opposite : c == best;
        const bool actual =
            rows.ColumnLabels() ? (rows.Of(1, example, row)[column] > 0.5F) != opposite : c == rows.Class(example, row);
        if (predicted) totals_[3 * c] += rows.Weight(example, row);
        if (actual) totals_[3 * c + 1] += rows.Weight(example, row);
        if (predicted && actual) totals_[3 * c + 2] += rows.Weight(example, row);
      }
    });
  }

  double Value() const override {
    const auto share_of = [&](size_t side) {
      const size_t first = config_.positive();
      const size_t end = config_.has_positive() ? first + 1 : totals_.size() / 3;
      double sum = 0;
      for (size_t c = first; c < end; ++c)
        sum += totals_[3 * c + side] > 0 ? totals_[3 * c + 2] / totals_[3 * c + side] : 1;
      return sum / static_cast<double>(end - first);
    };
    const double precision = share_of(0);
    const double recall = share_of(1);
    if (config_.type() != Measure::F1) return config_.type() == Measure::PRECISION ? precision : recall;
    return precision + recall > 0 ? 2 * precision * recall / (precision + recall) : 0;
  }
};

// A query's rows may lie anywhere, so each row's query, score, label and weight are kept.
class PairMeasure : public ListMeasure {
 public:
  explicit PairMeasure(const Measure& config) : ListMeasure(config, 0) {}

  void Observe(const Outcome& outcome) override {
    const MeasuredRows rows(config_, outcome);
    rows.ForEach([&](Index example, Index row) {
      if (constexpr float kExact = 1 << 24; std::abs(*rows.Of(2, example, row)) >= kExact)
        throw UserError("a metric of pairs tells queries apart only below {}. Number them from 0.", kExact);
      totals_.insert(totals_.end(), {*rows.Of(2, example, row), rows.LastScore(row), *rows.Of(1, example, row),
                                     rows.Weight(example, row)});
    });
  }

  double Value() const override {
    std::map<double, std::vector<const double*>> queries;
    double right = 0;
    double wrong = 0;
    for (size_t i = 0; i < totals_.size(); i += 4) {
      const double* row = &totals_[i];
      for (const double* other : queries[row[0]]) {
        const double agreement = (row[1] - other[1]) * (row[2] - other[2]);
        if (agreement != 0) (agreement > 0 ? right : wrong) += (row[3] + other[3]) / 2;
      }
      queries[row[0]].push_back(row);
    }
    return right / (wrong > 0 ? wrong : 1);
  }
};

class AucMeasure : public Metric {
 public:
  explicit AucMeasure(Measure config) : config_(std::move(config)) {}

  void Observe(const Outcome& outcome) override {
    const MeasuredRows rows(config_, outcome);
    Batch flat = {.size = rows.scores.rows};
    std::vector<float> scores;
    std::vector<float> labels;
    rows.ForEach([&](Index example, Index row) {
      scores.push_back(rows.LastScore(row));
      labels.push_back(*rows.Of(1, example, row));
      flat.weights.push_back(static_cast<float>(rows.Weight(example, row)));
    });
    auc_->Observe({flat, scores, labels});
  }
  double Value() const override { return auc_->Value(); }
  std::vector<double> Totals() const override { return auc_->Totals(); }
  void Merge(std::span<const double> totals) override { auc_->Merge(totals); }
  void Reset() override { auc_->Reset(); }

 private:
  Measure config_;
  // Probabilities crowd below 1, where it takes more bits to tell them apart than it does for logits.
  std::unique_ptr<Metric> auc_ = MakeAuc(20);
};

}  // namespace

int RequiredSources(const Measure& config) {
  return config.type() == Measure::MEAN ? 1 : config.type() == Measure::PAIR_RATIO ? 3 : 2;
}

std::unique_ptr<Metric> MakeMeasure(const Measure& config, Index score_width) {
  if (config.type() == Measure::AUC) return std::make_unique<AucMeasure>(config);
  if (config.type() == Measure::PAIR_RATIO) return std::make_unique<PairMeasure>(config);
  if (config.type() >= Measure::PRECISION && config.type() <= Measure::F1)
    return std::make_unique<ClassMeasure>(config, score_width);
  return std::make_unique<RatioMeasure>(config);
}

}  // namespace pt
