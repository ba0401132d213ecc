paths:
  .github/workflows/*.yaml:
    ignore:
      # GitHub has had this key since May 2026, and actionlint does not know it yet.
      - unexpected key "queue" for "concurrency" section
