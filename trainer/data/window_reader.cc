#include "trainer/data/window_reader.h"

#include "trainer/base/parallel.h"
#include "trainer/data/block_parser.h"

namespace pt {
namespace {

int ParsingThreads() { return ThreadCount() + SpareThreads(); }

}  // namespace

WindowReader::WindowReader(const proto::DataConfig& config, ParseRequest request, const Input& input,
                           size_t window_bytes, std::optional<std::uint64_t> shuffle_seed, Lane lane)
    : config_(config),
      request_(std::move(request)),
      parser_(config, request_),
      source_(config, parser_.files(), input, window_bytes, shuffle_seed, lane),
      has_pipe_(std::ranges::any_of(input.files(), &Input::File::pipe)) {}

void WindowReader::Skip(Index windows, Index malformed) {
  for (Index i = 0; i < windows; ++i) source_.Next(window_);
  windows_ = windows;
  skipped_ = malformed;
}

bool WindowReader::Next() {
  const bool ahead = parsing_.started();
  if (!ahead) StartParsing(parsed_);
  parsing_.Finish();
  if (window_.count == 0) return false;
  if (ahead) std::swap(parsed_, parsed_ahead_);
  count_ = window_.count;
  begin_ = window_.begin;
  end_ = window_.end;
  overfull_ = window_.overfull;
  ++windows_;
  CountMalformed();
  CheckQueries();
  return true;
}

void WindowReader::ParseAhead() {
  // Nobody knows how long a read from a pipe will wait.
  if (!has_pipe_ && ParsingThreads() > 1) StartParsing(parsed_ahead_);
}

void WindowReader::StartParsing(std::vector<ParsedBlock>& into) {
  if (!has_read_ahead_) source_.Next(ahead_);
  std::swap(window_, ahead_);
  if (std::ssize(into) < window_.count) into.resize(window_.count);
  // A stream is unpacked by one thread, so the others parse meanwhile. `infer` must answer a pipe before it reads on.
  has_read_ahead_ = !(parser_.files().infer && has_pipe_);
  const auto parse = [this, &into](Index task) {
    if (task > 0) {
      ParseBlock(config_, request_, parser_, window_.blocks[task - 1], task - 1, into[task - 1]);
    } else if (has_read_ahead_) {
      source_.Next(ahead_);
    }
  };
  parsing_.Start(1 + window_.count, parse, ParsingThreads());
}

std::string WindowReader::Describe(Index block, size_t malformed) const {
  const ParsedBlock::Malformed& record = parsed_[block].malformed[malformed];
  const Index line = FirstLine(window_.blocks[block], parsed_[block].file_offset) + record.line;
  const bool may_be_header = line == config_.skip_lines() + 1;
  return fmt::format("{}:{}: {}{}", window_.blocks[block].file->name(), line, record.message,
                     may_be_header ? " If this line is a header or a title, pass over it with data.skip_lines." : "");
}

std::string WindowReader::DescribeFirstSkipped() const {
  for (Index block = 0; block < window_.count; ++block) {
    if (!parsed_[block].malformed.empty()) return Describe(block, 0);
  }
  return "";
}

void WindowReader::CountMalformed() {
  const std::uint64_t allowed = parser_.files().infer ? 0 : config_.max_bad_records();
  for (Index block = 0; block < window_.count; ++block) {
    const size_t count = parsed_[block].malformed.size();
    if (count > 0 && skipped_ + count > allowed) {
      const std::string message = Describe(block, allowed - std::min<std::uint64_t>(skipped_, allowed));
      if (allowed == 0) throw UserError("{}", message);
      throw UserError("{} That is one more malformed record than the {} of data.max_bad_records.", message, allowed);
    }
    skipped_ += static_cast<Index>(count);
  }
}

void WindowReader::CheckQueries() {
  for (Index block = 0; block < window_.count; ++block) {
    for (const ParsedBlock::NamedQuery& query : parsed_[block].queries) {
      if (queries_.Add(query.name)) continue;
      throw UserError(
          "{}:{}: the query {} also has records elsewhere. A query's records must be neighbours in one file: sort the "
          "data by it, or give different queries different names.",
          window_.blocks[block].file->name(), FirstLine(window_.blocks[block], parsed_[block].file_offset) + query.line,
          Excerpt(query.name));
    }
  }
}

}  // namespace pt
