# Loads fixtures and seeds with their ids, and then creates a row.

require "active_record"
require "active_record/fixtures"
require "tmpdir"

ActiveRecord::Base.establish_connection(adapter: "postgresql")
ActiveRecord::Migration.verbose = false
ActiveRecord::Schema.define do
  create_table(:authors) { |t| t.string :name }
  create_table(:books) { |t| t.references :author, foreign_key: true }
end

class Author < ActiveRecord::Base; end

class Book < ActiveRecord::Base
  belongs_to :author
end

Dir.mktmpdir do |directory|
  File.write("#{directory}/authors.yml", "ann:\n  name: Ann\nbob:\n  name: Bob\n")
  File.write("#{directory}/books.yml", "first:\n  id: 1\n  author: ann\n")
  ActiveRecord::FixtureSet.create_fixtures(directory, %w[authors books], "authors" => Author, "books" => Book)
end

top = Author.maximum(:id)
puts "after the hashed ids #{Author.create!.id - top}"

Book.create!(id: 2)
Book.insert_all([{ id: 3 }, { id: 4 }])
begin
  puts "created #{Book.create!.id}"
rescue ActiveRecord::RecordNotUnique
  puts "duplicate key"
end
