#include <cmath>
#include <numeric>

#include "trainer/model/layers/register.h"
#include "trainer/model/layers/row_loss.h"
#include "trainer/model/metrics/ranking.h"
#include "trainer/ops/arithmetic.h"

namespace pt {
namespace {

// Each pair adds softplus(worse - better), times the change in DCG from swapping the two in the ideal order.
class ListRankLayer : public RowLoss {
 public:
  explicit ListRankLayer(Builder& builder) : config_(builder.config().list_rank()) {
    builder.Require(builder.JoinedSequence().width == 1, "needs one score for each step.");
    builder.Require(config_.k() > 0, "needs a k above 0.");
    builder.Follows(label_ = builder.NumberSlot("label", config_.label(), true));
    SetSteps(builder, -1);
  }

  Value Forward(Pass& pass, Inputs inputs) const override {
    Tape& tape = pass.tape();
    const SlotValues& grades = pass.batch().slots[label_];
    const std::span<Index> order = tape.NewOnHost<Index>(inputs[0]->rows());
    const std::span<float> gains = tape.NewOnHost<float>(inputs[0]->rows());
    std::iota(order.begin(), order.end(), 0);
    SparseMatrix& margins = tape.NewSparse(inputs[0]->rows());
    SparseMatrix& lists = tape.NewSparse(0);
    for (Index example = 0; example < pass.batch().size; ++example) {
      const Index first = grades.offsets[example];
      const Index count = grades.offsets[example + 1] - first;
      std::ranges::sort(order.subspan(first, count), {},
                        [&](Index step) { return std::pair(-grades.floats[step], step); });
      for (Index i = first; i < first + count; ++i) gains[i] = Gain(grades.floats[order[i]]);
      const double ideal = Dcg(gains.subspan(first, std::min<Index>(count, config_.k())));
      for (Index i = 0; i < count && Discount(i) > 0; ++i) {
        for (Index j = i + 1; j < count; ++j) {
          const double lead = gains[first + i] - gains[first + j];
          if (lead == 0) continue;
          lists.Add(margins.rows(), static_cast<float>(lead * (Discount(i) - Discount(j)) / ideal));
          margins.Add(order[first + i], -1);
          margins.Add(order[first + j], 1);
          margins.EndRow();
        }
      }
      lists.EndRow();
    }
    lists.columns = margins.rows();
    Value losses = SoftplusSum(tape, MapRows(tape, TransposeAndUpload(tape, margins).Whole(), inputs[0]));
    return MapRows(tape, TransposeAndUpload(tape, lists).Whole(), losses);
  }

 private:
  double Discount(Index place) const {
    return config_.places() > 0 && place >= config_.places() ? 0 : 1 / std::log2(place + 2);
  }

  proto::ListRank config_;
  int label_;
};

const Register<ListRankLayer> kListRank = {proto::Layer::kListRank};

}  // namespace
}  // namespace pt
