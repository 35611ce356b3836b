#include "trainer/cli/make_sessions.h"

#include <fmt/core.h>

#include "trainer/base/files.h"

namespace pt {

void RunMakeSessions(const ClickLogOptions& options, const std::string& directory) {
  const SplitSessions split = ConvertClickLog(options);
  FileSystem& files = LocalFileSystem();
  files.MakeDirectory(directory);
  const auto path = [&](std::string_view side, std::string_view suffix) {
    return fmt::format("{}/{}_sessions.txt{}", directory, side, suffix);
  };
  // Neither file replaces an earlier one until both are whole.
  const std::pair<const char*, const SessionText*> sides[] = {{"train", &split.train}, {"test", &split.test}};
  for (const auto& [side, sessions] : sides) {
    WriteWholeFile(path(side, ".partial"), sessions->text);
    files.Sync(path(side, ".partial"));
  }
  for (const auto& [side, sessions] : sides) files.Rename(path(side, ".partial"), path(side, ""));
  WriteStandardOutput(fmt::format(
      "{{\"train_sessions\":{},\"train_clicks\":{},\"test_sessions\":{},\"test_clicks\":{},\"items\":{}}}\n",
      split.train.sessions, split.train.clicks, split.test.sessions, split.test.clicks, split.items));
}

}  // namespace pt
