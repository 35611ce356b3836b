#include <absl/cleanup/cleanup.h>
#include <glog/logging.h>
#include <unistd.h>

#include "trainer/checkpoint/save_directory.h"
#include "trainer/onnx/export.h"
#include "trainer/run/scorer.h"

namespace pt {
namespace {

// Has `write` make a file or a directory beside `output`, and gives it that name once it is whole.
void WriteWhole(const std::string& output, absl::FunctionRef<void(const std::string&)> write) {
  FileSystem& files = LocalFileSystem();
  const std::string unfinished = fmt::format("{}.unfinished-{}", output, getpid());
  const absl::Cleanup remover = [&] {
    std::error_code ignored;
    std::filesystem::remove_all(unfinished, ignored);
  };
  write(unfinished);
  files.Sync(unfinished);
  files.Rename(unfinished, output);
}

template <typename Create>
auto CreateOutput(const Create& create) {
  try {
    return create(LocalFileSystem());
  } catch (const Error& error) {
    throw UserError("--output: {}", error.what());
  }
}

}  // namespace

void RunExport(const std::string& model, const std::string& table, TableFormat format, const std::string& output) {
  const SavedModel saved(FindModel(model), SavedModel::Parts::kInference);
  if (output == "-") return ExportTable(saved, table, format, WriteStandardOutput);
  const std::string inside = canonical(saved.directory()) / "";
  if (std::filesystem::weakly_canonical(std::filesystem::absolute(output)).string().starts_with(inside) &&
      std::filesystem::exists(output))
    throw UserError("--output: \"{}\" is a file of the model.", output);

  const auto export_to = [&](const std::string& path) {
    const auto file = CreateOutput([&](FileSystem& files) { return files.Create(path); });
    ExportTable(saved, table, format, [&](std::string_view text) { file->Write(text); });
    file->Close();
  };
  // A pipe, a device or a link is written through. A file is replaced only by a whole one.
  const std::filesystem::file_status status = std::filesystem::symlink_status(output);
  exists(status) && !is_regular_file(status) ? export_to(output) : WriteWhole(output, export_to);
}

void RunExportOnnx(const ScoringOptions& options, const Query& query, const std::string& output, ConfigPlaces& places) {
  Scorer scorer(options, places);
  onnx::Exporter exporter(scorer.network(), scorer.data(), query);
  if (output == "-") throw UserError("--format=onnx writes several files. Give --output a new directory.");
  const std::filesystem::path directory = std::filesystem::path(output + "/").parent_path();
  if (output.empty() || exists(symlink_status(directory)))
    throw UserError("--output: \"{}\" exists. Remove it, or give a new directory.", output);

  Engine& engine = scorer.Load();
  if (!options.inputs.empty()) {
    const Input input(options.inputs, /*reread=*/false, scorer.data());
    const ReadPlan plan = scorer.network().PlanFor(query);
    BatchReader reader = scorer.ReadRecords(plan, input, exporter.columns());
    Batch batch;
    while (reader.Next(batch) && exporter.AddExamples(batch, engine.Predict(batch, query))) {
    }
    if (exporter.examples() == 0) throw UserError("--input has no record that can serve as an example.");
  }
  WriteWhole(directory, [&](const std::string& path) {
    CreateOutput([&](FileSystem& files) { files.MakeDirectory(path); });
    exporter.Write(engine.fitted(), engine.store(), LocalFileSystem(), path);
    scorer.ThrowIfWrittenTo();
    for (const auto& file : std::filesystem::directory_iterator(path)) LocalFileSystem().Sync(file);
  });
  LOG(INFO) << fmt::format("Wrote {}, with {}.", directory.string(),
                           options.inputs.empty() ? "no examples, since there is no --input"
                                                  : fmt::format("{} of the records of --input", exporter.examples()));
}

}  // namespace pt
