#include "trainer/model/class_ranker.h"

#include <algorithm>
#include <cmath>

#include "trainer/ops/normalize.h"

namespace pt {

ClassRanker::ClassRanker(const LossLayer::Classes& classes, const ModelSpec& spec, const Fitted& fitted,
                         ParameterStore& store, Device& device)
    : classes_(classes),
      spec_(spec),
      fitted_(fitted),
      store_(store),
      in_parts_(store.is_sharded() && !spec.tables[classes.table].dense),
      loaded_(device) {
  if (!in_parts_) Load(0, fitted.vocabularies[classes.table].size());
}

void ClassRanker::Load(Index first, Index count) {
  const auto all = fitted_.vocabularies[classes_.table].keys().begin();
  std::vector<TableKeys> keys(spec_.tables.size());
  if (!spec_.tables[classes_.table].dense) keys[classes_.table].keys.assign(all + first, all + first + count);
  store_.Pull(keys, Access::kRead, workspace_);
  loaded_.Begin({});
  rows_ = loaded_.Wrap(workspace_.values[classes_.weight], false);
  if (classes_.unit_rows) rows_ = UnitRows(loaded_, rows_);
  const bool has_noise = classes_.sampler >= 0 && classes_.adds_noise;
  if (classes_.bias < 0 && !has_noise) return;
  const std::span<float> offsets = loaded_.NewOnHost<float>(count);
  if (classes_.bias >= 0) std::ranges::copy(loaded_.Download(workspace_.values[classes_.bias]), offsets.begin());
  for (Index place = 0; place < count && has_noise; ++place)
    offsets[place] += std::log(fitted_.noise[classes_.sampler][first + place]);
  offsets_ = loaded_.Constant(offsets, 1, count);
}

MatrixOf<const Ranked> ClassRanker::Top(Tape& tape, Value head, Index k, bool linked) {
  using Link = LossLayer::Classes::Link;
  const Link link = linked ? classes_.link : Link::kNone;
  // A table under a softmax is dense, and so never in parts.
  const MatrixOf<Ranked> top =
      in_parts_ ? TopOfParts(tape, head, k) : TopClasses(tape, head, rows_, offsets_, k, link == Link::kSoftmax);
  for (Index row = 0; row < top.rows && link == Link::kSigmoid; ++row) {
    for (Ranked& ranked : std::span(top.Row(row), top.columns)) ranked.score = kernels::Sigmoid(ranked.score);
  }
  return top;
}

MatrixOf<Ranked> ClassRanker::TopOfParts(Tape& tape, Value head, Index k) {
  constexpr Index kValuesInPart = Index{1} << 21;
  const Index classes = fitted_.vocabularies[classes_.table].size();
  const Index part_size = std::max<Index>(kValuesInPart / head->columns(), 1);
  k = std::min(k, classes);
  const MatrixOf<Ranked> best = AsMatrix(tape.NewOnHost<Ranked>(head->rows() * 2 * k).data(), head->rows(), 2 * k);
  for (Index first = 0; first < classes; first += part_size) {
    Load(first, std::min(part_size, classes - first));
    const MatrixOf<const Ranked> top = TopClasses(loaded_, loaded_.Wrap(head->value, false), rows_, offsets_, k);
    for (Index row = 0; row < top.rows; ++row) {
      Ranked* middle = best.Row(row) + std::min(first, k);
      Ranked* end = std::transform(top.Row(row), top.Row(row) + top.columns, middle, [&](Ranked ranked) {
        return Ranked{ranked.score, static_cast<std::int32_t>(first + ranked.place)};
      });
      // It is stable, so of equal scores the earlier class still wins.
      std::ranges::inplace_merge(best.Row(row), middle, end, std::greater(), &Ranked::score);
    }
  }
  return best.Columns(0, k);
}

}  // namespace pt
