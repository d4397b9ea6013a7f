#pragma once

#include <memory>
#include <string_view>

#include "pipeline/channels/junction.hpp"

namespace sluice::detail {

class Lane;

/// The source's end of a channel, which is what a Channel is a handle to. Only the frame that has the turn at
/// the Sender may add items and send them.
class Outlet {
 public:
  Outlet(std::shared_ptr<Junction> junction, std::size_t side) noexcept
      : junction_{std::move(junction)}, side_{side} {}

  [[nodiscard]] Junction& junction() const noexcept { return *junction_; }
  [[nodiscard]] std::size_t side() const noexcept { return side_; }

  /// Throws if the channel already has a source.
  void connect(Engine& source, std::string_view sender);
  void add_item(void* value, const ProductType& type);
  /// The Sender has had its turn, and ended at `origin`. `state` says whether it succeeded, or else why not.
  void send(Lane& lane, const Origin& origin, Slot::State state) noexcept;

 private:
  void follow_work(Item& item, const Origin& origin, bool succeeded) noexcept;

  std::shared_ptr<Junction> junction_;
  std::size_t side_;
  const Engine* source_ = nullptr;
  std::string_view sender_;  // The source owns the characters.
  const ProductType* type_ = nullptr;
  Items added_;
};

}  // namespace sluice::detail
