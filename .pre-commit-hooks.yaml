- id: shapedoctor
  name: shapedoctor
  description: Find shape faults in Caffe nets, solvers and CTF files
  # Datasets are seldom present where code is committed, and their absence is no fault.
  entry: shapedoctor check --allow-unchecked
  language: python
  files: (?i)\.(prototxt|ctf)$
  exclude: (?i)label_?map
  require_serial: true
