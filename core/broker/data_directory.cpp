#include "core/broker/data_directory.h"

#include <fmt/core.h>

#include <algorithm>
#include <memory>
#include <utility>

namespace weir::broker {
namespace {

using Done = std::function<void(OpenedDirectory)>;

Error foreign(std::string why) { return {ErrorCode::invalid_argument, std::move(why)}; }

Result<void> check_empty(const std::vector<FileInfo>& files) {
  for (const FileInfo& file : files) {
    if (storage::parse_log_name(file.name) || storage::parse_group_name(file.name)) {
      return fail(storage::damaged(kIdentityFile, "it is missing"));
    }
  }
  for (const FileInfo& file : files) {
    if (file.name == "lost+found" || file.name == storage::draft_name(kIdentityFile)) continue;
    return fail(foreign(fmt::format(
        "the data directory holds '{}' and is not Weir's; give an empty or a new one", file.name)));
  }
  return {};
}

Result<OpenedDirectory> identify(const Identity& expected, const std::vector<Bytes>& contents) {
  Result<Identity> identity =
      storage::unseal<Identity>(kIdentityFile, storage::kIdentityFormat, contents.front());
  if (!identity) return fail(identity.error());
  if (identity->member.node != expected.member.node) {
    return fail(foreign(fmt::format("the data directory belongs to node {}, and this is node {}",
                                    identity->member.node, expected.member.node)));
  }
  if (identity->founders != expected.founders) {
    return fail(foreign(fmt::format(
        "the data directory belongs to another cluster, of the nodes {}; the peers given are {}",
        list_nodes(identity->founders), list_nodes(expected.founders))));
  }
  OpenedDirectory opened{std::move(*identity), std::nullopt, {}};
  if (contents.size() == 1) return opened;
  auto saved =
      storage::unseal<catalog::Catalog>(kCatalogFile, storage::kCatalogFormat, contents[1]);
  if (!saved) return fail(saved.error());
  opened.catalog = std::move(*saved);
  return opened;
}

void recover(storage::Volume& volume, trace::Tracer tracer, OpenedDirectory identified,
             const std::vector<FileInfo>& files, const Done& done) {
  const auto opened = std::make_shared<OpenedDirectory>(std::move(identified));
  const auto named = opened->catalog ? catalog::assignments(*opened->catalog)
                                     : std::map<GroupId, catalog::Assignment>();
  const GroupId next_group = opened->catalog ? opened->catalog->next_group : GroupId();
  // A replica is made only for a group that the stored catalog names.
  for (const FileInfo& file : files) {
    if (const auto group = storage::parse_group_name(file.name); group && *group >= next_group) {
      return volume.fail(storage::damaged(
          kCatalogFile, fmt::format("it is missing, or older than '{}'", file.name)));
    }
  }
  storage::recover(
      volume, tracer, opened->identity.salt, files,
      [&named](GroupId group) { return !named.contains(group); },
      [opened, done](storage::Recovered recovered) {
        opened->recovered = std::move(recovered);
        done(std::move(*opened));
      });
}

void initialise(storage::Volume& volume, const Identity& fresh, const Done& done) {
  const auto opening = std::make_shared<char>();
  volume.remove(storage::draft_name(kIdentityFile));
  volume.replace(kIdentityFile, storage::seal(storage::kIdentityFormat, fresh), opening,
                 [opening, fresh, done] { done({fresh, std::nullopt, {}}); });
}

}  // namespace

void open_directory(storage::Volume& volume, trace::Tracer tracer, const Identity& fresh,
                    Done done) {
  const auto examine = [&volume, tracer, fresh,
                        done = std::move(done)](const std::vector<FileInfo>& files) {
    std::vector<FileInfo> to_read;
    for (const std::string_view name : {kIdentityFile, kCatalogFile}) {
      const auto file = std::ranges::find(files, name, &FileInfo::name);
      if (file == files.end()) break;
      to_read.push_back(*file);
    }
    if (to_read.empty()) {
      const Result<void> empty = check_empty(files);
      return empty ? initialise(volume, fresh, done) : volume.fail(empty.error());
    }
    volume.read_files(to_read, [=, &volume](const std::vector<Bytes>& contents) {
      Result<OpenedDirectory> opened = identify(fresh, contents);
      if (!opened) return volume.fail(opened.error());
      recover(volume, tracer, std::move(*opened), files, done);
    });
  };
  // The last process may have renamed a file and died. What is read now must still be there after
  // a power cut.
  volume.sync_directory([&volume, examine] { volume.list(examine); });
}

std::string list_nodes(const std::vector<NodeId>& nodes) {
  std::string text;
  for (const NodeId node : nodes) text += fmt::format("{}{}", text.empty() ? "" : ", ", node);
  return text;
}

}  // namespace weir::broker
