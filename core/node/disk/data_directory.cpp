#include "core/node/disk/data_directory.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <memory>
#include <set>
#include <utility>

#include "core/node/disk/catalog_replay.h"

namespace weir::node {
namespace {

using Opened = std::function<void(OpenedDirectory)>;

/// The files that say whose directory it is.
struct DirectoryFiles {
  std::vector<FileInfo> files;
  std::optional<Result<Identity>> identity;
  std::optional<Result<CatalogCopy>> catalog;
};

Error foreign(std::string why) { return {ErrorCode::invalid_argument, std::move(why)}; }

bool is_of_catalog(const FileInfo& file) {
  return file.name == kCatalogFile || file.name == kCatalogBaseFile;
}

bool is_cluster_data(const FileInfo& file) {
  return is_of_catalog(file) || storage::parse_group_name(file.name);
}

bool is_numbered(const FileInfo& file) {
  return storage::parse_log_name(file.name) || storage::parse_group_name(file.name);
}

void read_directory_files(storage::Volume& volume,
                          const std::function<void(DirectoryFiles)>& done) {
  volume.list([&volume, done](std::vector<FileInfo> files) {
    std::vector<FileInfo> to_read;
    std::ranges::copy_if(files, std::back_inserter(to_read), [](const FileInfo& file) {
      return file.name == kIdentityFile || is_of_catalog(file);
    });
    volume.read_files(to_read, [=](const std::vector<Bytes>& contents) {
      DirectoryFiles found_files{files, {}, {}};
      std::optional<Bytes> head;
      std::optional<Bytes> base;
      for (std::size_t i = 0; i < contents.size(); ++i) {
        if (to_read[i].name == kIdentityFile) {
          found_files.identity =
              storage::unseal<Identity>(kIdentityFile, storage::kIdentityFormat, contents[i]);
        } else {
          (to_read[i].name == kCatalogFile ? head : base) = contents[i];
        }
      }
      if (head) found_files.catalog = decode_catalog_files(*head, base);
      if (!found_files.identity && std::ranges::any_of(files, is_numbered)) {
        found_files.identity = fail(storage::damaged(kIdentityFile, "it is missing"));
      }
      done(std::move(found_files));
    });
  });
}

Result<void> check_empty(const std::vector<FileInfo>& files) {
  for (const FileInfo& file : files) {
    if (file.name == kLostAndFound || file.name == storage::draft_name(kIdentityFile)) continue;
    return fail(foreign(fmt::format(
        "the data directory holds '{}' and is not Weir's; give an empty or a new one", file.name)));
  }
  return {};
}

Result<void> check_owner(const Identity& found, const Identity& expected) {
  if (found.member.node != expected.member.node) {
    return fail(foreign(fmt::format("the data directory belongs to node {}, and this is node {}",
                                    found.member.node, expected.member.node)));
  }
  if (!found.founders.empty() && !expected.founders.empty() &&
      found.founders != expected.founders) {
    return fail(foreign(fmt::format(
        "the data directory belongs to another cluster, of the nodes {}; the peers given are {}",
        fmt::join(found.founders, ", "), fmt::join(expected.founders, ", "))));
  }
  return {};
}

/// Nothing but a group that the stored catalog has named leaves a trace in the directory.
Error catalog_older_than(std::string_view trace) {
  return storage::damaged(kCatalogFile, fmt::format("it is missing, or older than {}", trace));
}

Result<void> check_catalog(const DirectoryFiles& found_files) {
  if (found_files.catalog && !*found_files.catalog) return fail(found_files.catalog->error());
  const GroupId next_group =
      found_files.catalog ? (*found_files.catalog)->latest.next_group : GroupId();
  for (const FileInfo& file : found_files.files) {
    if (const auto group = storage::parse_group_name(file.name); group && *group >= next_group) {
      return fail(catalog_older_than(fmt::format("'{}'", file.name)));
    }
  }
  return {};
}

/// `remains` may be null.
void recover_groups(storage::Volume& volume, trace::Tracer tracer,
                    const DirectoryFiles& found_files, storage::Recovering mode, Remains* remains,
                    const Opened& done) {
  const auto opened =
      std::make_shared<OpenedDirectory>(OpenedDirectory{**found_files.identity, {}, {}});
  if (found_files.catalog) {
    opened->catalog = (*found_files.catalog)->latest;
    opened->catalog_base = (*found_files.catalog)->base;
  }
  std::set<GroupId> named;
  if (opened->catalog) {
    for (const auto& [group, assignment] : catalog::assignments(*opened->catalog))
      named.insert(group);
  }
  const auto log_is_ahead = std::make_shared<bool>(false);
  const auto retired = [named, opened, log_is_ahead](GroupId group) {
    if (!opened->catalog || group >= opened->catalog->next_group) *log_is_ahead = true;
    return !named.contains(group);
  };
  const auto check = [=, &volume](storage::Recovered recovered) {
    if (remains != nullptr) remains->reading_log = false;
    if (*log_is_ahead) {
      if (remains != nullptr) remains->unused = false;
      return volume.fail(catalog_older_than("the log"));
    }
    opened->recovered = std::move(recovered);
    done(std::move(*opened));
  };
  if (remains != nullptr) remains->reading_log = true;
  storage::recover(volume, tracer, opened->identity.salt, found_files.files, retired, check, mode);
}

/// The catalog's files are a copy, which the catalog's only voter can make again from its replica.
void recover(storage::Volume& volume, trace::Tracer tracer, const DirectoryFiles& found_files,
             storage::Recovering mode, Remains* remains, const Opened& done) {
  const Result<void> sound = check_catalog(found_files);
  if (sound) return recover_groups(volume, tracer, found_files, mode, remains, done);
  const Error& damage = sound.error();
  if (damage.code != ErrorCode::corrupt) return volume.fail(damage);
  const auto remake = [=, &volume](const storage::Recovered& found) {
    if (remains != nullptr) remains->reading_log = false;
    const std::optional<catalog::Catalog> catalog = catalog_of_sole_voter(found);
    if (!catalog) return volume.fail(damage);
    DirectoryFiles mended = found_files;
    mended.catalog = CatalogCopy{*catalog};
    if (!check_catalog(mended)) return volume.fail(damage);
    recover_groups(volume, tracer, mended, mode, remains, [=, &volume](OpenedDirectory opened) {
      if (mode == storage::Recovering::to_inspect) opened.recovered.damage.push_back(damage);
      if (mode != storage::Recovering::to_serve) return done(std::move(opened));
      tracer.damage(damage.message + "; it is made again from the catalog's replica");
      opened.catalog_base = std::make_shared<const catalog::Catalog>(*catalog);
      const auto wanted = std::make_shared<char>();
      volume.remove(storage::draft_name(kCatalogBaseFile));
      volume.remove(storage::draft_name(kCatalogFile));
      store_catalog(volume, nullptr, opened.catalog_base, wanted,
                    [wanted, opened, done] { done(opened); });
    });
  };
  if (remains != nullptr) remains->reading_log = true;
  storage::recover(
      volume, {}, (*found_files.identity)->salt, found_files.files, [](GroupId) { return false; },
      remake, storage::Recovering::to_inspect);
}

void begin_as(storage::Volume& volume, Identity identity, const Opened& done) {
  identity.clearing = false;
  write_identity(volume, identity, [identity, done] { done({identity, std::nullopt, {}}); });
}

void finish_clearing(storage::Volume& volume, const Identity& identity, const Opened& done) {
  const auto unwanted = [](const FileInfo& file) {
    return is_numbered(file) || is_cluster_data(file) || storage::is_draft(file.name);
  };
  remove_durably(volume, unwanted, [&volume, identity, done] { begin_as(volume, identity, done); });
}

}  // namespace

void remove_durably(storage::Volume& volume, std::function<bool(const FileInfo&)> unwanted,
                    Callback done) {
  volume.list([&volume, unwanted = std::move(unwanted),
               done = std::move(done)](std::vector<FileInfo> files) {
    std::erase_if(files, std::not_fn(unwanted));
    const Callback removed =
        after_calls(files.size() + 1, [&volume, done] { volume.sync_directory(done); });
    for (const FileInfo& file : files) volume.remove(file.name, removed);
    removed();
  });
}

void write_identity(storage::Volume& volume, const Identity& identity, const Callback& done) {
  const auto wanted = std::make_shared<char>();
  // An earlier try may have left a draft.
  volume.remove(storage::draft_name(kIdentityFile));
  volume.replace(kIdentityFile, storage::seal(storage::kIdentityFormat, identity), wanted,
                 [wanted, done] { done(); });
}

Error older_copy() {
  return {ErrorCode::corrupt, "the data directory is an older copy of itself, or has lost writes"};
}

void open_directory(storage::Volume& volume, trace::Tracer tracer, const Identity& fresh,
                    Remains& remains, Opened done) {
  const auto examine = [&volume, tracer, fresh, &remains,
                        done = std::move(done)](const DirectoryFiles& found_files) {
    if (!found_files.identity) {
      const Result<void> empty = check_empty(found_files.files);
      return empty ? begin_as(volume, fresh, done) : volume.fail(empty.error());
    }
    if (found_files.catalog && *found_files.catalog) {
      remains.catalog = (*found_files.catalog)->latest;
    }
    // A stranger's file may have the identity's name.
    remains.unused = std::ranges::none_of(found_files.files, is_cluster_data) &&
                     std::ranges::any_of(found_files.files, is_numbered);
    const Result<void> ours = found_files.identity->and_then(
        [&](const Identity& found) { return check_owner(found, fresh); });
    if (!ours) return volume.fail(ours.error());
    if ((*found_files.identity)->clearing)
      return finish_clearing(volume, **found_files.identity, done);
    if ((*found_files.identity)->forgetful) return volume.fail(older_copy());
    recover(volume, tracer, found_files, storage::Recovering::to_serve, &remains,
            [&volume, done](const OpenedDirectory& opened) {
              if (opened.recovered.log.birth != LogFileNumber()) return done(opened);
              // The log is of version 1. A build that knows no other would take the next for
              // damage, so it must find an identity that it refuses by name.
              write_identity(volume, opened.identity, [opened, done] { done(opened); });
            });
  };
  // The last process may have renamed a file and died. What is read now must still be there after
  // a power cut.
  volume.sync_directory([&volume, examine] { read_directory_files(volume, examine); });
}

void clear_directory(storage::Volume& volume, Identity fresh, Opened done) {
  fresh.clearing = true;
  write_identity(volume, fresh, [&volume, fresh, done = std::move(done)] {
    finish_clearing(volume, fresh, done);
  });
}

void inspect_directory(storage::Volume& volume, Opened done, storage::Recovering mode) {
  read_directory_files(
      volume, [&volume, mode, done = std::move(done)](const DirectoryFiles& found_files) {
        if (!found_files.identity)
          return volume.fail(foreign("the directory is not a node's: it has no identity"));
        if (!*found_files.identity) return volume.fail(found_files.identity->error());
        if ((*found_files.identity)->clearing)
          return done({**found_files.identity, std::nullopt, {}});
        recover(volume, {}, found_files, mode, nullptr, done);
      });
}

}  // namespace weir::node
