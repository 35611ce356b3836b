#include "trainer/init/survey.h"

#include <algorithm>
#include <cmath>

#include "trainer/config/resolve.h"
#include "trainer/data/files/block_source.h"
#include "trainer/data/formats/column_names.h"
#include "trainer/data/limits.h"
#include "trainer/data/slots/utf8.h"
#include "trainer/init/layout.h"

namespace pt {
namespace {

std::string ColumnReference(const std::vector<std::string>& names, int place) {
  const std::string& name = names[place];
  // A config would expand {1..3}.
  const bool like_range = name.find("..", name.find('{')) != kNotFound;
  const bool usable = !name.empty() && IsUtf8(name) && !like_range;
  for (const std::string& reference : {usable ? name : "", std::to_string(place + 1)}) {
    if (!reference.empty() && FindColumns(names, reference) == std::vector{place}) return reference;
  }
  return "";
}

void ProfileColumns(const Input& input, Survey& survey) {
  constexpr size_t kMostBytesRead = size_t{256} << 20;
  FileRequest request;
  std::vector<ColumnProfile*> profiles;
  for (SurveyedColumn& column : survey.columns) {
    if (column.ignored || column.reference.empty()) continue;
    request.Add(column.reference, "init");
    profiles.push_back(&column.profile);
  }
  BlockSource source(survey.data, request, input, kBlockBytes, /*seed=*/1);
  BlockWindow window;
  Bytes buffer;
  ListSplitter splitter;
  size_t bytes = 0;
  while (bytes < kMostBytesRead && source.Next(window)) {
    for (const Block& block : std::span(window.blocks).first(window.count)) {
      bytes += ForEachRecord(block, buffer, [&](const Record& record) {
        for (size_t c = 0; c < profiles.size(); ++c)
          profiles[c]->Add(Trim(record.cells[block.file->places()[c]]), splitter);
        ++survey.rows_read;
      });
    }
  }
  survey.rows = std::llround(static_cast<double>(survey.rows_read) / (bytes < kMostBytesRead ? 1 : window.end));
}

// Some column is numbers only with a decimal comma, and none needs a point.
bool UsesDecimalCommas(const Survey& survey) {
  bool needed = false;
  for (const SurveyedColumn& column : survey.columns) {
    const ColumnProfile& profile = column.profile;
    if (profile.has_point && (profile.with_point.Fits() || profile.vector_size > 0)) return false;
    needed = needed || (profile.with_comma.Fits() && profile.has_odd_comma);
  }
  return needed;
}

}  // namespace

Survey SurveyFiles(const InitOptions& options) {
  const Input input(options.files, /*reread=*/false);
  if (std::ranges::any_of(input.files(), &Input::File::pipe)) {
    throw UserError("--train_data: a config cannot name a pipe. Save the data, or a part of it, to a file.");
  }
  // A job's first part is often empty.
  const Layout layout = GuessLayout(*std::ranges::max_element(input.files(), {}, &Input::File::size), options.label);
  Survey survey = {.data = layout.data, .label = layout.label};
  for (int c = 0; c < std::ssize(layout.names); ++c) {
    survey.columns.push_back({layout.names[c], ColumnReference(layout.names, c)});
  }
  for (const std::string& name : options.ignored) {
    survey.columns[FindOneColumn(layout.names, name, "--ignore")].ignored = true;
  }
  if (survey.columns[survey.label].ignored) throw UserError("--ignore names the label.");
  if (survey.columns[survey.label].reference.empty()) throw UserError("--label: the column needs a name of its own.");
  survey.columns[survey.label].profile.items.emplace();
  ProfileColumns(input, survey);
  survey.data.set_decimal_comma(UsesDecimalCommas(survey));
  survey.data.mutable_train_files()->Assign(options.files.begin(), options.files.end());
  ResolveConfigPaths(survey.data, std::filesystem::current_path());
  return survey;
}

}  // namespace pt
