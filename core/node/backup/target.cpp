#include "core/node/backup/target.h"

#include <fmt/core.h>

#include <utility>
#include <vector>

#include "core/node/disk/data_directory.h"

namespace weir::backup {

Target::Target(Disk& disk, std::function<void(const Error&)> failed)
    : failed_(std::move(failed)),
      volume_(disk, {}, [this](const Error& why) { give_up(why); }),
      cleaner_(disk, {}, [this](const Error&) { failed_(cause_); }) {}

void Target::claim(Callback done) {
  volume_.list([this, done = std::move(done)](const std::vector<FileInfo>& files) {
    for (const FileInfo& file : files) {
      if (file.name == node::kLostAndFound) continue;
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
  const auto unwanted = [kept = std::move(names)](const FileInfo& file) {
    return file.name != node::kLostAndFound && !kept.contains(file.name);
  };
  node::remove_durably(volume_, unwanted, std::move(done));
}

void Target::give_up(const Error& why) {
  if (!claimed_) return failed_(why);
  cause_ = why;
  const auto unwanted = [](const FileInfo& file) { return file.name != node::kLostAndFound; };
  node::remove_durably(cleaner_, unwanted, [this] { failed_(cause_); });
}

}  // namespace weir::backup
