#include "trainer/data/clicks/read_clicks.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_replace.h>
#include <absl/time/time.h>

#include "trainer/data/files/block_source.h"
#include "trainer/data/formats/column_names.h"
#include "trainer/data/limits.h"
#include "trainer/data/slot_spec.h"
#include "trainer/data/slots/values.h"

namespace pt {
namespace {

long double ParseOrder(absl::string_view text) {
  std::int64_t whole = 0;
  double number = 0;
  if (absl::SimpleAtoi(text, &whole)) return whole;
  if (absl::SimpleAtod(text, &number) && std::isfinite(number)) return number;
  throw BadValue("{} is not a number.", Excerpt({text.data(), text.size()}));
}

double ParseSeconds(absl::string_view text) {
  // Later than the year 5000 as seconds, and earlier than 1974 as milliseconds.
  constexpr double kLeastMilliseconds = 1e11;
  // Otherwise 01/02/03 would pass as a day of the year 1.
  const bool starts_with_year = text.find_first_not_of("0123456789") == 4;
  absl::Time time;
  for (const char* form : {"%Y-%m-%d", "%Y-%m-%d%ET%H:%M:%E*S%Ez", "%Y-%m-%d%ET%H:%M:%E*S", "%Y-%m-%d %H:%M:%E*S%Ez",
                           "%Y-%m-%d %H:%M:%E*S", "%Y-%m-%d %H:%M", "%Y/%m/%d", "%Y/%m/%d %H:%M:%E*S"}) {
    if (starts_with_year && absl::ParseTime(form, text, &time, nullptr))
      return absl::ToDoubleSeconds(time - absl::UnixEpoch());
  }
  if (text.size() == 8 && absl::ParseTime("%E4Y%m%d", text, &time, nullptr))
    return absl::ToDoubleSeconds(time - absl::UnixEpoch());
  double number = 0;
  if (absl::SimpleAtod(text, &number) && std::abs(number) < 1000 * kLeastMilliseconds) {
    return number < kLeastMilliseconds ? number : number / 1000;
  }
  throw BadValue(
      "{} is not a time. Write it as 2016-05-09, as 2016-05-09T14:30:00, or as Unix seconds or milliseconds.",
      Excerpt({text.data(), text.size()}));
}

class ClickLogReader {
 public:
  explicit ClickLogReader(const ClickLogOptions& options)
      : session_(request_.Add(options.session_column, "--session_column")),
        item_(request_.Add(options.item_column, "--item_column")),
        time_(request_.Add(options.time_column, "--time_column")),
        order_(options.order_column.empty() ? time_ : request_.Add(options.order_column, "--order_column")),
        input_(options.files, false) {
    CheckSeparator(options.separator, "");
    if (options.columns.empty() && std::ranges::all_of(request_.columns, IsPosition)) {
      throw UserError(
          "--columns is needed when all columns are given by position, or a first click could be taken for a header. "
          "Give a name for each column, and --skip_lines=1 if the files do have a header.");
    }
    config_.set_format(options.separator == "\t" ? proto::DataConfig::TSV : proto::DataConfig::CSV);
    config_.set_separator(options.separator);
    config_.set_skip_lines(options.skip_lines);
    config_.mutable_columns()->Assign(options.columns.begin(), options.columns.end());
  }

  ClickLog Read() {
    BlockSource source(config_, request_, input_, kBlockBytes, std::nullopt);
    for (BlockWindow window; source.Next(window);) {
      for (const Block& block : std::span(window.blocks).first(window.count)) {
        ForEachRecord(block, buffer_, [&](const Record& record) { AddClick(record, block.file->places()); });
      }
    }
    return std::move(log_);
  }

 private:
  void AddClick(const Record& record, const std::vector<int>& places) {
    const auto cell = [&](int column) {
      const std::string_view text = Trim(record.cells[places[column]]);
      if (text.empty()) throw BadValue("column {} ({}) is empty.", places[column] + 1, request_.readers[column]);
      return text;
    };
    const size_t number = session_numbers_.Insert(KeyOf(IdAsMeant(cell(session_))));
    if (number == log_.sessions.size()) log_.sessions.emplace_back();
    LoggedSession& session = log_.sessions[number];
    if (cell(time_) != last_time_text_) {
      last_time_text_ = cell(time_);
      last_time_ = ParseSeconds(last_time_text_);
    }
    // With a column for the order, the paper dates a session by its last row.
    session.time = order_ == time_ ? std::max(session.time, last_time_) : last_time_;
    const std::string_view name = IdAsMeant(cell(item_));
    const Key item = KeyOf(name);
    log_.items.Add(item, name, 0);
    session.clicks.push_back({order_ == time_ ? last_time_ : ParseOrder({cell(order_).data(), cell(order_).size()}),
                              log_.items.index().Find(item)});
  }

  FileRequest request_;
  int session_;
  int item_;
  int time_;
  int order_;
  Input input_;
  proto::DataConfig config_;
  Bytes buffer_;
  KeyIndex session_numbers_;
  std::string last_time_text_;
  double last_time_ = 0;
  ClickLog log_;
};

}  // namespace

ClickLog ReadClicks(const ClickLogOptions& options) {
  try {
    return ClickLogReader(options).Read();
  } catch (const UserError& error) {
    // The readers' advice names fields of a config, which here are flags.
    throw UserError(
        "{}",
        absl::StrReplaceAll(error.what(), {{"--set data.", "--"},
                                           {" data.separator", " --separator"},
                                           {" data.columns", " --columns"},
                                           {" data.skip_lines", " --skip_lines"},
                                           {" or, in a slot of ids, set verbatim", ""},
                                           {" If quotes in this file are plain text, set data.quotes_are_text.", ""}}));
  }
}

}  // namespace pt
