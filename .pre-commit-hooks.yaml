- id: anchor-review
  name: review anchor edits
  description: Fails when an edit breaks a detector config's anchors, or makes their fit clearly worse.
  entry: anchor-plugin review --base HEAD
  language: python
  additional_dependencies: [mmengine-lite, packaging]
  files: (?i)\.(cfg|ya?ml|py)$
  always_run: true  # a deleted base or an edited .data file counts too
  require_serial: true
