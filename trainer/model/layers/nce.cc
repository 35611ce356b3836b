// A class scores s = ln q + z, where z = W x + b. Its logit against k draws of noise is then s - ln(k q) = z - ln k, so
// training needs no q, and a class that has learned nothing starts at its frequency.
#include <cmath>

#include "trainer/base/hash.h"
#include "trainer/base/random.h"
#include "trainer/model/layers/class_loss.h"
#include "trainer/model/layers/register.h"
#include "trainer/ops/normalize.h"

namespace pt {
namespace {

class SampledLoss : public ClassLoss {
 public:
  explicit SampledLoss(Builder& builder)
      : ClassLoss(builder, builder.config().nce(), LookupPlan::Rows::kSum),
        config_(builder.config().nce()),
        stream_(Hash(builder.config().name())) {
    builder.Require(
        !config_.in_batch() || !(config_.has_negatives() || config_.has_noise() || config_.has_group_size()),
        "takes its negatives from the batch, so `negatives`, `noise` and `group_size` do not apply.");
    builder.Require(config_.class_dropout() >= 0 && config_.class_dropout() < 1,
                    "needs a class_dropout of at least 0 and below 1.");
    builder.Require(!config_.has_cosine_scale() || config_.cosine_scale() > 0, "needs a cosine_scale above 0.");
    builder.Require(config_.negative_weight() > 0, "needs a negative_weight above 0.");
    classes_.adds_noise = config_.loss() != proto::Nce::SIGMOID_NCE;
    builder.Require(classes_.adds_noise || config_.group_size() > 0, "needs a group_size above 0 for SIGMOID_NCE.");
    builder.Require(classes_.adds_noise || !(config_.has_margin() || config_.has_negative_weight()),
                    "takes no margin or negative_weight for SIGMOID_NCE.");
    if (config_.has_weight()) weight_slot_ = builder.NumberSlot("weight", config_.weight(), false);
    classes_.unit_rows = config_.cosine_scale() > 0;
    classes_.sampler = static_cast<int>(builder.plan().samplers.size());
    builder.plan().samplers.push_back({builder.config().name(), classes_.label_lookup, config_.noise(),
                                       config_.in_batch() ? 0 : builder.Size("negatives", config_.negatives()),
                                       config_.group_size()});
  }

  bool mixes_examples() const override { return config_.in_batch(); }

  Value Forward(Pass& pass, Inputs inputs) const override {
    Value x = ClassLoss::Forward(pass, inputs);
    return classes_.unit_rows ? Scale(pass.tape(), UnitRows(pass.tape(), x), static_cast<float>(config_.cosine_scale()))
                              : x;
  }

  Value Loss(Pass& pass, Value x) const override {
    Value losses = Unweighted(pass, x);
    return weight_slot_ < 0 ? losses : Multiply(pass.tape(), losses, pass.Floats(weight_slot_, 1));
  }

  Value Output(Pass& pass, Value x) const override {
    return PairScores(pass, pass.Lookup(classes_.label_lookup), x, ClassRows(pass));
  }

 private:
  Value Unweighted(Pass& pass, Value x) const {
    Tape& tape = pass.tape();
    const Pattern& labels = pass.Lookup(classes_.label_lookup);
    const Pattern noise = config_.in_batch() ? labels : Upload(tape, pass.batch().negatives[classes_.sampler]);
    if (labels.entries == 0) return tape.Wrap(tape.Filled(x->rows(), 1, 0), false);
    Value rows = ClassRows(pass);
    Value of_labels = PairScores(pass, labels, x, rows);
    if (!classes_.adds_noise) {
      return Add(
          tape, SigmoidTerm(pass, pass.batch().lookups[classes_.label_lookup], labels, of_labels, 1),
          SigmoidTerm(pass, pass.batch().negatives[classes_.sampler], noise, PairScores(pass, noise, x, rows), -1));
    }
    const bool softmax = config_.loss() == proto::Nce::SAMPLED_SOFTMAX;
    const Index k = config_.in_batch() ? labels.entries : config_.negatives();
    const auto weight = static_cast<float>(config_.negative_weight());
    const float shift = config_.loss() == proto::Nce::NCE ? -std::log(weight * static_cast<float>(k)) : 0;

    // A label among the negatives is part of NCE's noise model, but under a softmax, or in-batch, it is only a mistake.
    Exclusion exclusion = {labels};
    if (softmax || config_.in_batch()) exclusion.candidates = {noise.indices, x->rows(), k, shared() ? 0 : k};
    Value of_noise = NoiseTerm(pass, x, rows, noise, exclusion, shift);
    Value against = MapRows(tape, labels.FromRows(), of_noise);
    const auto margin = static_cast<float>(config_.margin());
    Value losses = softmax ? SoftplusSum(tape, Subtract(tape, against, of_labels), 1, margin + std::log(weight))
                           : Add(tape, SoftplusSum(tape, of_labels, -1, margin - shift), against, weight);
    return MapRows(tape, labels.SumOfEntries(), losses);
  }

  // With o = sigmoid(z) and B = k q, a label adds ln((o + B) / o), and with a sign of -1 a negative ln((o + B) / B).
  Value SigmoidTerm(Pass& pass, const SparseMatrix& listed, const Pattern& pairs, Value scores, float sign) const {
    Tape& tape = pass.tape();
    const std::vector<float>& q = pass.fitted().noise[classes_.sampler];
    const std::span<float> log_noise = tape.NewOnHost<float>(pairs.entries);
    for (Index entry = 0; entry < pairs.entries; ++entry) {
      const std::int32_t place = pass.batch().tables[classes_.table].classes[listed.indices[entry]];
      log_noise[entry] = place < 0 ? 0 : std::log(static_cast<float>(config_.negatives()) * q[place]);
    }
    Value log_odds = Add(tape, SoftplusSum(tape, scores, -1), tape.Constant(log_noise, pairs.entries, 1));
    return MapRows(tape, pairs.SumOfEntries(), SoftplusSum(tape, log_odds, sign));
  }

  bool shared() const { return config_.group_size() == 0; }

  Value ClassRows(Pass& pass) const {
    Value rows = pass.Rows(classes_.weight);
    if (classes_.unit_rows) rows = UnitRows(pass.tape(), rows);
    // Drawn by key, since a class's place differs from one trainer's batch to another's.
    return Dropout(pass.tape(), rows, static_cast<float>(config_.class_dropout()), RandomBits(pass.seed(), stream_), 0,
                   pass.batch().tables[classes_.table].keys);
  }

  // For each example, over its negatives: ln sum e^z under the softmax, and otherwise sum softplus(z + shift).
  Value NoiseTerm(Pass& pass, Value x, Value rows, const Pattern& noise, const Exclusion& exclusion,
                  float shift) const {
    Tape& tape = pass.tape();
    const bool softmax = config_.loss() == proto::Nce::SAMPLED_SOFTMAX;
    Value scores = nullptr;
    if (shared()) {
      Value drawn = MapRows(tape, noise.FromColumns(), rows);
      Value bias =
          classes_.bias < 0 ? nullptr : AsRow(tape, MapRows(tape, noise.FromColumns(), pass.Rows(classes_.bias)));
      if (softmax) return WideLogSumExp(tape, x, drawn, bias, exclusion);
      scores = Linear(tape, x, drawn, bias);
    } else {
      scores = Reshape(tape, PairScores(pass, noise, x, rows), x->rows(), config_.negatives());
    }
    exclusion.Apply(tape.device(), scores->value);
    return softmax ? LogSumExp(tape, scores) : SoftplusSum(tape, scores, 1, shift);
  }

  proto::Nce config_;
  std::uint64_t stream_;
  int weight_slot_ = -1;
};

const Register<SampledLoss> kSampled = {proto::Layer::kNce};

}  // namespace
}  // namespace pt
