#include "core/node/backup/target.h"

#include <fmt/core.h>

#include <utility>
#include <vector>

namespace weir::backup {
namespace {

/// What the root of a new file system holds.
constexpr std::string_view kLostAndFound = "lost+found";

void remove_others(storage::Volume& volume, std::set<std::string> kept, Callback done) {
  volume.list(
      [&volume, kept = std::move(kept), done = std::move(done)](std::vector<FileInfo> files) {
        std::erase_if(files, [&kept](const FileInfo& file) {
          return file.name == kLostAndFound || kept.contains(file.name);
        });
        const Callback removed =
            after_calls(files.size() + 1, [&volume, done] { volume.sync_directory(done); });
        for (const FileInfo& file : files) volume.remove(file.name, removed);
        removed();
      });
}

}  // namespace

Target::Target(Disk& disk, std::function<void(const Error&)> failed)
    : failed_(std::move(failed)),
      volume_(disk, {}, [this](const Error& why) { give_up(why); }),
      cleaner_(disk, {}, [this](const Error&) { failed_(cause_); }) {}

void Target::claim(Callback done) {
  volume_.list([this, done = std::move(done)](const std::vector<FileInfo>& files) {
    for (const FileInfo& file : files) {
      if (file.name == kLostAndFound) continue;
      return volume_.fail(
          {ErrorCode::already_exists,
           fmt::format(
               "the target directory is not empty: it holds '{}'; give an empty or a new one",
               file.name)});
    }
    claimed_ = true;
    done();
  });
}

void Target::keep_only(std::set<std::string> names, Callback done) {
  remove_others(volume_, std::move(names), std::move(done));
}

void Target::give_up(const Error& why) {
  if (!claimed_) return failed_(why);
  cause_ = why;
  remove_others(cleaner_, {}, [this] { failed_(cause_); });
}

}  // namespace weir::backup
