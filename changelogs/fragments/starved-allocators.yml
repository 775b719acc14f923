bugfixes:
  - allocator - a replica that gets no CPU for a while no longer closes the connections whose requests arrived meanwhile.
  - allocator - a namespace that causes many Events no longer costs other namespaces theirs.
