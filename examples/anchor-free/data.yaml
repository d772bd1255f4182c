train: images/train
val: images/train
names: [word, line]
