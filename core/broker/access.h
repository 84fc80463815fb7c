#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "core/machines/catalog/catalog.h"

namespace weir::broker {

/// What a client offered as proof of who it is.
struct Credentials {
  std::optional<wire::Login> login;
  /// The common name of a certificate that the network has verified.
  std::optional<std::string> certified;
};

/// Decides who may do what. Every request is judged against the present catalog, so a changed
/// password or right takes effect on open connections too.
class Access {
 public:
  explicit Access(bool admit_anonymous) : admit_anonymous_(admit_anonymous) {}

  /// Also gives a request for the home namespace its name.
  Result<void> check(const std::shared_ptr<const catalog::Catalog>& catalog,
                     const Credentials& credentials, wire::RequestBody& request);

 private:
  struct Owner {
    const wire::DestinationName* name = nullptr;
    const catalog::Destination* destination = nullptr;
  };

  [[nodiscard]] Result<const User*> identify(const Credentials& credentials) const;
  Result<void> check_write(const User& user, const wire::Write& write);
  Result<void> check_query(const User& user, const wire::Query& query);
  Result<Owner> owner_of(PartitionId partition);

  bool admit_anonymous_;
  std::shared_ptr<const catalog::Catalog> catalog_;
  /// Made when it is first needed for a catalog.
  std::map<PartitionId, Owner> owners_;
};

}  // namespace weir::broker
