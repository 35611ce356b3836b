#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <bit>

#include "trainer/model/metrics/metric.h"

namespace pt {
namespace {

// The weight of the examples at one score. A label between 0 and 1 counts for both sides.
struct Weights {
  double positive = 0;
  double negative = 0;

  void Add(float label, double weight) {
    const double share = std::clamp(label, 0.0F, 1.0F);
    positive += weight * share;
    negative += weight * (1 - share);
  }
};

struct Tally : Weights {
  float score = 0;
};

// The chance that a positive outscores a negative, with ties as a half. NaN without both.
double AreaUnderCurve(std::vector<Tally>& tallies) {
  std::ranges::sort(tallies, {}, &Tally::score);
  Weights below;
  double area = 0;
  for (auto first = tallies.begin(); first != tallies.end();) {
    Tally tied = {{}, first->score};
    for (; first != tallies.end() && !(first->score > tied.score); ++first) {
      tied.positive += first->positive;
      tied.negative += first->negative;
    }
    area += tied.positive * (below.negative + tied.negative / 2);
    below.positive += tied.positive;
    below.negative += tied.negative;
  }
  return area / (below.positive * below.negative);
}

// Scores that agree in their leading significant bits count as tied, which bounds the memory however long the data is.
class Auc : public Metric {
 public:
  explicit Auc(int bits) : mask_(~0U << (24 - bits)) {}

  void Observe(const Outcome& outcome) override {
    for (size_t i = 0; i < outcome.scores.size(); ++i)
      At(outcome.scores[i]).Add(outcome.labels[i], outcome.WeightOfScore(i));
  }

  double Value() const override {
    std::vector<Tally> tallies;
    tallies.reserve(tallies_.size());
    for (const auto& [bits, weights] : tallies_) tallies.push_back({weights, std::bit_cast<float>(bits)});
    return AreaUnderCurve(tallies);
  }

  std::vector<double> Totals() const override {
    std::vector<double> totals;
    for (const auto& [bits, weights] : tallies_)
      totals.insert(totals.end(), {std::bit_cast<float>(bits), weights.positive, weights.negative});
    return totals;
  }

  void Merge(std::span<const double> totals) override {
    for (; !totals.empty(); totals = totals.subspan(3)) {
      Weights& weights = At(static_cast<float>(totals[0]));
      weights.positive += totals[1];
      weights.negative += totals[2];
    }
  }

  void Reset() override { tallies_.erase(tallies_.begin(), tallies_.end()); }

 private:
  Weights& At(float score) { return tallies_[std::bit_cast<std::uint32_t>(score + 0.0F) & mask_]; }

  std::uint32_t mask_;
  absl::flat_hash_map<std::uint32_t, Weights> tallies_;
};

class GroupedAuc : public MeanMetric {
 public:
  void Observe(const Outcome& outcome) override {
    const std::vector<std::int32_t>& offsets = outcome.batch.group_offsets;
    for (size_t group = 0; group + 1 < offsets.size(); ++group) {
      tallies_.clear();
      double weight = 0;
      for (Index row = offsets[group]; row < offsets[group + 1]; ++row) {
        tallies_.emplace_back(Tally{{}, outcome.scores[row]}).Add(outcome.labels[row], outcome.Weight(row));
        weight += outcome.Weight(row);
      }
      const double area = AreaUnderCurve(tallies_);
      if (!std::isnan(area)) Add(area, weight);
    }
  }

 private:
  std::vector<Tally> tallies_;
};

}  // namespace

std::unique_ptr<Metric> MakeAuc(int bits) { return std::make_unique<Auc>(bits); }
std::unique_ptr<Metric> MakeGroupedAuc() { return std::make_unique<GroupedAuc>(); }

}  // namespace pt
