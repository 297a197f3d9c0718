package onepassword

// partOverhead is roughly the memory of a field, file, URL or list entry beside its text.
const partOverhead = 128

// Size estimates the memory that an item takes.
func (i *Item) Size() int {
	size := 4*partOverhead + len(i.Title)
	for _, f := range i.Fields {
		size += partOverhead + len(f.ID) + len(f.Label) + len(f.Value) + f.Section.size()
	}
	for _, u := range i.URLs {
		size += partOverhead + len(u.Label) + len(u.Href)
	}
	for _, f := range i.Files {
		size += partOverhead + len(f.ID) + len(f.Name) + f.Section.size()
	}
	for _, tag := range i.Tags {
		size += partOverhead/8 + len(tag)
	}
	return size
}

func (s Section) size() int {
	id, label := s.Names()
	return len(id) + len(label)
}

// Size estimates the memory that an entry takes in an Index.
func (s Summary) Size() int {
	size := 2*partOverhead + len(s.Title)
	if s.Tags != (TagSet{}) {
		size += len(s.Tags.keys.Value())
	}
	return size
}

// Size estimates the memory that an index takes.
func (x *Index) Size() (size int) {
	for _, summary := range x.summaries {
		size += summary.Size()
	}
	return size
}
