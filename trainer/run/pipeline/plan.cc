#include "trainer/run/pipeline/plan.h"

#include <algorithm>
#include <cerrno>
#include <fstream>

#include "trainer/base/error.h"
#include "trainer/base/parallel.h"
#include "trainer/compute/gpus.h"
#include "trainer/config/config.h"

namespace pt {
namespace {

// Each is a thread or a step's memory, so more is a typing error.
constexpr std::uint32_t kMostInSection = 1024;

void CheckCount(const std::string& path, const char* field, std::uint32_t count) {
  if (count < 1 || count > kMostInSection)
    throw ConfigError(path + "." + field, "{} must be from 1 to {}.", field, kMostInSection);
}

void CheckSection(const Section& section, const std::string& path, bool use_gpu) {
  if (!section.has_stage()) throw ConfigError(path, "a section needs a stage: PULL, COMPUTE or PUSH.");
  CheckCount(path, "concurrency", section.concurrency());
  const bool compute = section.stage() == Section::COMPUTE;
  if (!compute && section.place() == Section::GPU) {
    throw ConfigError(path + ".place",
                      "a pipeline keeps its tables on the host, so {} must be on the CPU. For tables on the GPU, train "
                      "without a pipeline.",
                      Section::Stage_Name(section.stage()));
  }
  if (compute && use_gpu && section.has_place() && section.place() == Section::CPU) {
    throw ConfigError(path + ".place", "--use_gpu was given, but COMPUTE is placed on the CPU. Change one of them.");
  }
  if (!section.has_threads()) return;
  if (!compute || use_gpu)
    throw ConfigError(path + ".threads", "threads is only for COMPUTE on the CPU. Use concurrency.");
  CheckCount(path, "threads", section.threads());
}

}  // namespace

proto::PipelineConfig PlanPipeline(const proto::TrainerConfig& config) {
  const proto::PipelineConfig& asked = config.pipeline();
  CheckCount("pipeline", "queue_size", asked.queue_size());
  proto::PipelineConfig plan;
  plan.set_queue_size(asked.queue_size());
  plan.set_sync_steps(asked.sync_steps());
  for (int stage = Section::PULL; stage <= Section::PUSH; ++stage) plan.add_sections();
  for (int i = 0; i < asked.sections_size(); ++i) {
    const std::string path = fmt::format("pipeline.sections[{}]", i);
    CheckSection(asked.sections(i), path, config.use_gpu());
    Section& section = *plan.mutable_sections(asked.sections(i).stage() - Section::PULL);
    if (section.has_stage())
      throw ConfigError(path, "there are two {} sections.", Section::Stage_Name(section.stage()));
    section = asked.sections(i);
  }
  for (int stage = Section::PULL; stage <= Section::PUSH; ++stage) {
    Section& section = *plan.mutable_sections(stage - Section::PULL);
    section.set_stage(static_cast<Section::Stage>(stage));
    section.set_place(stage == Section::COMPUTE && config.use_gpu() ? Section::GPU : Section::CPU);
    section.set_concurrency(section.concurrency());
  }

  // Pull and push take turns at the store, so they need the threads of the larger. With one step in flight no section
  // runs beside another. They are idle most of the time, so they may keep at most a quarter of the cores from compute.
  Section& compute = *plan.mutable_sections(Section::COMPUTE - Section::PULL);
  if (config.use_gpu() || compute.has_threads()) return plan;
  const int replicas = CountReplicas(plan);
  const auto for_store = static_cast<int>(
      std::max(SectionOf(plan, Section::PULL).concurrency(), SectionOf(plan, Section::PUSH).concurrency()));
  const bool overlap = plan.queue_size() > 1 || replicas > 1;
  compute.set_threads(std::max((ThreadCount() - (overlap ? std::min(for_store, ThreadCount() / 4) : 0)) / replicas, 1));
  return plan;
}

void DumpPlan(proto::TrainerConfig config, const std::string& file) {
  if (!config.has_pipeline())
    throw UserError("--dump_plan: the config has no pipeline. Add one with --set pipeline={{}}.");
  *config.mutable_pipeline() = PlanPipeline(config);
  std::ofstream out(file);
  if (!(out << DumpConfig(config) << std::flush))
    throw UserError("--dump_plan: cannot write {}: {}.", file, std::generic_category().message(errno));
}

int CountReplicas(const proto::PipelineConfig& plan) {
  const Section& compute = SectionOf(plan, Section::COMPUTE);
  return static_cast<int>(compute.concurrency()) * (compute.place() == Section::GPU ? CountGpus() : 1);
}

}  // namespace pt
