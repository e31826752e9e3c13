pack: rights
kind: rights
